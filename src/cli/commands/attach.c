// hotstack attach: `record --wall` with the command line of the .sp sampler.
#include "cli/compat/sp.h"

static int run(int argc, char **argv)
{
    (void)argc;
    return sp_command_run(&command_attach, argv);
}

const struct command command_attach = {
    .name = "attach",
    .usage = "PID [FLAG...]",
    .summary = "Write a .sp file of a running process's stacks",
    .description = SP_FLAGS_HELP,
    .run = run,
};
