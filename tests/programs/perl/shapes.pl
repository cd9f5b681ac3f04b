# Runs every kind of code. Prints what `caller` says of each, as NAME|FILE|LINE from the root.
use v5.36;
use utf8;
use feature qw(defer try);
no warnings;
use List::Util qw(first);
use Spin;
use Sub::Util qw(set_subname);

sub here {
    my @frames;
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        my ($file, $line, $name, $text, $is_file) = @call[1, 2, 3, 6, 7];
        $name = '(require)' if $is_file;
        next if $name eq '(eval)' && !defined $text;
        $frames[0][0] = $name if @frames;
        unshift @frames, ['(main)', $file =~ s/^\(eval \d+\)$/(eval)/r, $line];
    }
    utf8::encode($_->[0]) for @frames;
    say join "\t", map { join '|', @$_ } @frames;
    spin(0.015);
}

package Shape {
    use overload '+' => \&add;
    sub new ($class) { bless {}, $class }
    sub area ($self) { main::here() }
    sub add { main::here() }
    sub TIESCALAR { bless [], 'Tied' }
    sub Tied::FETCH { main::here() }
    sub Doomed::DESTROY { main::here() }
    sub AUTOLOAD { main::here() }
    sub DESTROY { }
}

sub recurse ($depth) { $depth ? recurse($depth - 1) : here() }
sub jump { goto &land }
sub land { here() }
sub café { here() }
sub 形 { here() }
sub by_name { here() }
sub catching { eval { here() }; here() }
my sub lexical { here() }

# `caller` dies in a format.
format SHEET =
@<<
spin(0.015)
.

here();
Shape->new->area;
Shape->new->missing;
my $sum = Shape->new + 1;
tie my $tied, 'Shape';
$sum = $tied;
{ my $doomed = bless [], 'Doomed'; 1 }
recurse(3);
jump();
café();
形();
lexical();
sub { $sum + here() }->();
set_subname('Other::renamed', sub { here() })->();
eval { for (1) { here() } };
try { here() } catch ($error) { }
eval "\n here()";
eval "sub made { here() } 1" and made();
eval qq{#line 70 "template.html"\n here()};
do(__FILE__ =~ s/shapes/required/r);
first { catching() } 1;
my @sorted = sort by_name 1, 2;
@sorted = sort { here() } 1, 2;
'a' =~ /a(?{ here() })/;
{ defer { here() } 1 }
'a' =~ s/a/here()/er;
local $SIG{USR1} = sub { here() };
kill USR1 => $$;
open SHEET, '>', \my $sheet;
write SHEET;
END { here(); select undef, undef, undef, 0.1 }  # so that the last names can still be read
