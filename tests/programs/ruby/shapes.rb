# Spins in many kinds of code. For each it prints the name that is due, and Ruby's own backtrace.
require "json"
Warning[:experimental] = false

def spin(name)
  callers = caller_locations.reverse.map { |at| [at.label, at.absolute_path || at.path, at.lineno] }
  $stdout.write("#{JSON.generate([name, callers])}\n")
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.015
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
    count = 0
    count += 1 while count < 2000
  end
  0
end

module Shop
  module Priced
    def price = spin("Shop::Priced#price")
  end

  module Logged
    def total
      spin("Shop::Logged#total")
      super
    end
  end

  def self.open = spin("Shop.open")

  class Cart
    include Priced
    prepend Logged
    spin("<class:Cart>")

    def self.build = spin("Shop::Cart.build")
    def total = spin("Shop::Cart#total")
    def <=>(_other) = spin("Shop::Cart#<=>")
    def größe = spin("Shop::Cart#größe")
    def method_missing(*) = spin("Shop::Cart#method_missing")
    def original = spin("Shop::Cart#original")
    alias copy original
    define_method(:made) { spin("block in <class:Cart>") }

    def nested
      [1].each do
        { 1 => 2 }.each_with_index.map { spin("block (2 levels) in Shop::Cart#nested") }
      end
    end

    def matched
      "cart" =~ /a/
      spin("Shop::Cart#matched")
    end

    def closure = -> { spin("block in Shop::Cart#closure") }
    def evaluated = eval("spin('<eval>')", binding, "(text)", 7)

    def rescued
      raise "no"
    rescue RuntimeError
      spin("rescue in Shop::Cart#rescued")
    end

    def a_name_that_is_too_long_for_the_string_to_hold_in_its_own_slot
      spin("Shop::Cart##{__method__}")
    end
  end
end

Point = Struct.new(:x) do
  @note = "Secret".freeze
  def norm = spin("Point#norm")
end

nameless = Class.new do
  @note = "Secret".freeze
  def hidden = spin("hidden")
end

cart = Shop::Cart.new
Shop.open
Shop::Cart.build
%i[price total größe absent copy made nested matched evaluated rescued].each { cart.send(_1) }
cart.a_name_that_is_too_long_for_the_string_to_hold_in_its_own_slot
[cart, Shop::Cart.new].sort
cart.closure.call
Point.new.norm
nameless.new.hidden
def cart.own = spin("own")
cart.own

# The index of lines changes its form after 54 words of instructions, and has blocks of 512.
calls = (1..400).map { |line| line % 130 == 3 ? "spin('Object#long')" : "sum += #{line}" }
eval("def long(sum)\n#{calls.join("\n")}\nend", nil, "(long)")
long(0)

Thread.new { spin("block in <main>") }.join
fiber = Fiber.new do
  Fiber.yield
  spin("block in <main>")
end
2.times { fiber.resume }
Enumerator.new { |out| out << spin("block in <main>") }.next
ractor = Ractor.new { spin("block in <main>") }
ractor.respond_to?(:value) ? ractor.value : ractor.take
sleep 0.1 # so that the last names can still be read
