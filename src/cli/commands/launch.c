// hotstack launch: `record --wall` with the command line of the .sp sampler.
#include "cli/compat/sp.h"

static int run(int argc, char **argv)
{
    (void)argc;
    return sp_command_run(&command_launch, argv);
}

const struct command command_launch = {
    .name = "launch",
    .usage = "PROGRAM [FLAG...] [--] [ARG...]",
    .summary = "Run a command and write a .sp file of its stacks",
    .description = SP_FLAGS_HELP,
    .takes_command = true,
    .run = run,
};
