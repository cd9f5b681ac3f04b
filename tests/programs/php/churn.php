<?php
// churn.php SECONDS: makes and frees pairs of closures, each in a source of its own. Every line of
// the source numbered N is line 3 * (N % 500) + 1, 2 or 3.
function used(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
}

for ($number = 0; $number % 100 || used() < $argv[1]; $number++) {
    eval(str_repeat("\n", $number % 500 * 3) . '$twin = function ($sum) { for ($i = 0; $i < 2000; $i++) $sum += $i; };
        $made = function () use ($twin) { $twin(1); };
        $made(); unset($made, $twin);');
}
