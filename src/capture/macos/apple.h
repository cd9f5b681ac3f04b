// The Mach interfaces, with those that zig's copy of Apple's headers lacks. Where Apple's header is
// present it is included too, so that the compiler compares the two declarations.
#pragma once

#include <mach/mach.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/macos/dyld_list.h"

#if __has_include(<mach/mach_vm.h>)
#include <mach/mach_vm.h>
#endif
#if __has_include(<servers/bootstrap.h>)
#include <servers/bootstrap.h>
#endif

// From xnu's osfmk/mach/mach_vm.defs.
kern_return_t mach_vm_read_overwrite(vm_map_read_t task, mach_vm_address_t address,
                                     mach_vm_size_t size, mach_vm_address_t data,
                                     mach_vm_size_t *read_size);
kern_return_t mach_vm_region_recurse(vm_map_read_t task, mach_vm_address_t *address,
                                     mach_vm_size_t *size, natural_t *nesting_depth,
                                     vm_region_recurse_info_t info,
                                     mach_msg_type_number_t *info_count);
kern_return_t mach_vm_remap(vm_map_t task, mach_vm_address_t *address, mach_vm_size_t size,
                            mach_vm_offset_t mask, int flags, vm_map_t source_task,
                            mach_vm_address_t source_address, boolean_t copy,
                            vm_prot_t *current_protection, vm_prot_t *most_protection,
                            vm_inherit_t inheritance);
kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size);

// From launchd's liblaunch/bootstrap.h.
enum { SERVICE_NAME_SIZE = 128 };
kern_return_t bootstrap_check_in(mach_port_t bootstrap, const char name[SERVICE_NAME_SIZE],
                                 mach_port_t *service);
kern_return_t bootstrap_look_up(mach_port_t bootstrap, const char name[SERVICE_NAME_SIZE],
                                mach_port_t *service);

// A thread's registers, as 64-bit words. Apple's headers declare only the layout of the processor
// that they are compiled for; layout_checks.c compares these with that one.
enum { ARM64_STATE_FLAVOR = 6, ARM64_STATE_PC = 32, ARM64_STATE_WORDS = 34 };
enum { X64_STATE_FLAVOR = 4, X64_STATE_PC = 16, X64_STATE_WORDS = 21 };
enum {
    X64_STATE_RAX,
    X64_STATE_RBX,
    X64_STATE_RCX,
    X64_STATE_RDX,
    X64_STATE_RDI,
    X64_STATE_RSI,
    X64_STATE_RBP,
    X64_STATE_RSP,
    X64_STATE_R8
};
