// Empties a channel's rings on a thread of its own. An ordinary user on a machine with many
// processors gets rings of a few samples, which fill while the sampling thread loads one library's
// tables. So does any ring at a high rate. In the spool a sample takes only the room of its live
// stack.
#pragma once

#include "capture/linux/collector/channel.h"

struct spool;

// Takes the place of `channel_add_feeds`, for a channel that does not report filling. Gives 0, or
// an errno value. After a failure too, `spool_free` is due.
int spool_start(struct channel *channel, struct feed_set *feeds, struct spool **spool);

// Before the channel is unmapped. Accepts NULL.
void spool_free(struct spool *spool);
