// Runs inside the target, so it allocates nothing, prints nothing and leaves errno alone.
#include "capture/macos/handshake.h"

#include <errno.h>
#include <unistd.h>

#include "capture/macos/port_message.h"

void handshake_introduce(struct handshake *handshake)
{
    int earlier = errno;
    handshake->was_answered =
        handshake->was_answered && port_message_introduce(handshake->insertion.receive_port,
                                                          PORT_MESSAGE_TARGET, mach_task_self());
    errno = earlier;
}

void handshake_begin(struct handshake *handshake, enum arch arch, char **environment)
{
    handshake->arch = arch;
    handshake->was_answered = variables_take(environment, &handshake->insertion);
    handshake_introduce(handshake);
}

char *const *handshake_environment_for(const struct handshake *handshake, const char *path,
                                       char *const *environment, struct inserting_environment *room)
{
    if (!handshake->was_answered || !path)
        return environment;
    int earlier = errno;
    struct attach_restrictions restrictions;
    attach_restrictions_find(path, handshake->arch, &restrictions);
    // The library may have been deleted, or this process may have become another user.
    bool can_load = restrictions.to_insertion == RESTRICTION_NONE && getuid() == geteuid() &&
                    access(handshake->insertion.library, R_OK) == 0;
    errno = earlier;
    return can_load && variables_add(&handshake->insertion, environment, room) ? room->variables
                                                                               : environment;
}
