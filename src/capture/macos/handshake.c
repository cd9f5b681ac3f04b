// Runs inside the target, so it allocates nothing, prints nothing and leaves errno alone.
#include "capture/macos/handshake.h"

#include <errno.h>
#include <unistd.h>

#include "capture/macos/port_message.h"

void guest_introduce(struct guest *guest)
{
    int earlier = errno;
    guest->welcome =
        guest->welcome && mail_introduce(guest->insertion.mailbox, MAIL_TARGET, mach_task_self());
    errno = earlier;
}

void guest_arrive(struct guest *guest, enum arch arch, char **environment)
{
    guest->arch = arch;
    guest->welcome = variables_take(environment, &guest->insertion);
    guest_introduce(guest);
}

char *const *guest_environment_for(const struct guest *guest, const char *path,
                                   char *const *environment, struct inserting_environment *room)
{
    if (!guest->welcome || !path)
        return environment;
    int earlier = errno;
    struct program_obstacles obstacles;
    obstacles_find(path, guest->arch, &obstacles);
    // The library may have been deleted, or this process may have become another user.
    bool can_load = obstacles.to_insertion == OBSTACLE_NONE && getuid() == geteuid() &&
                    access(guest->insertion.library, R_OK) == 0;
    errno = earlier;
    return can_load && variables_add(&guest->insertion, environment, room) ? room->variables
                                                                           : environment;
}
