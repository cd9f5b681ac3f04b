<?php
// Works in each kind of frame, and prints PHP's own backtrace of each, root first.
namespace Shop;

function now(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(): int
{
    echo json_encode(array_reverse(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS))), "\n";
    for ($end = now() + 0.02, $sum = 0; now() < $end;) {
        for ($i = 0; $i < 5000; $i++)
            $sum = ($sum * 31 + $i) & 0xffff;
    }
    return $sum;
}

trait Priced
{
    function price() { spin(); }
}

class Base
{
    function inherited() { spin(); }
}

class Cart extends Base
{
    use Priced;

    function __construct() { spin(); }
    static function make() { spin(); }
    function __call($name, $arguments) { spin(); }
    function __get($name) { return spin(); }
    function __destruct() { spin(); }
    function each() { array_map(function () { spin(); }, [1]); }
}

function inner() { yield 1; spin(); }
function middle()
{
    yield from inner();
    spin();
}
function outer()
{
    yield from middle();
    yield 2;
}

function café() { spin(); }
function in_fiber() { spin(); \Fiber::suspend(); café(); }

function main()
{
    $cart = new Cart;
    Cart::make();
    $cart->price();
    $cart->inherited();
    $cart->{'a secret'}();
    $cart->colour;
    $cart->each();
    unset($cart);
    (fn () => spin())();
    \Closure::fromCallable('Shop\café')();
    (new class { function run() { spin(); } })->run();
    foreach (outer() as $each);
    eval('Shop\spin();');
    require __DIR__ . '/part.php';
    if (class_exists('Fiber')) {
        $fiber = new \Fiber('Shop\in_fiber');
        $fiber->start();
        $fiber->resume();
    }
}

main();
usleep(100000); // so that the last names can still be read
