// Turns raw frames into a profile's frames, naming each distinct address once.
#pragma once

#include "profile/profile.h"
#include "record/batch.h"
#include "symbols/symbolizer.h"

// Borrows `search`. NULL when memory runs out.
struct namer *namer_new(const struct symbol_search *search);
void namer_free(struct namer *namer);

void namer_use_running_kernel(struct namer *namer);

// Frames go into this profile from now on.
void namer_use_profile(struct namer *namer, struct profile *profile);

// Each gives it the next number. False when memory runs out.
bool namer_add_module(struct namer *namer, const char *path, const struct module_message *module);

bool namer_add_script_function(struct namer *namer, const struct script_function *function);
bool namer_add_kernel_name(struct namer *namer, const char *name);

// As symbolizer_trim, for every module.
void namer_trim(struct namer *namer);

// Lets go of its file. Addresses in it get no names after that.
void namer_close_module(struct namer *namer, uint32_t module);

// Reads the debug files that have been downloaded since the last call, and names their modules'
// frames again. False when memory runs out.
bool namer_take_downloads(struct namer *namer);

// Gives an earlier profile the names of all the files taken so far. False when memory runs out.
bool namer_rename_frames(struct namer *namer, struct profile *profile);

// Each gives an index in the profile, or NO_INDEX when memory runs out.
uint32_t namer_module(struct namer *namer, uint32_t module);
// The caller, which may be NULL, tells which of several folded functions ran.
uint32_t namer_frame(struct namer *namer, struct raw_frame frame, const struct raw_frame *caller);

// The name of a frame of MODULE_OF_KERNEL, or "". It lasts until the next call of any kind, and
// nothing enters the profile.
const char *namer_kernel_function(struct namer *namer, struct raw_frame frame);
