// templates [SECONDS]: spends its time in a method whose name needs demangling.
#include "work.h"

namespace shapes
{
template <typename T> struct Grid {
    KEPT void fill(double seconds)
    {
        spend(seconds);
    }
};
} // namespace shapes

int main(int argc, char **argv)
{
    shapes::Grid<int>().fill(argument(argc, argv, 1, 0.3));
    return 0;
}
