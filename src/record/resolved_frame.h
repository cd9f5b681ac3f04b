// Turns a symbolizer's answer into a frame of a profile.
#pragma once

#include "profile/profile.h"
#include "symbols/symbolizer.h"

// As profile_add_frame. An address with no name becomes module+0xSTART, where START is
// `function_addr` less the module's `base_link_addr`.
uint32_t profile_add_resolved_frame(struct profile *profile, struct profile_frame frame,
                                    const struct resolved_address *resolved);
