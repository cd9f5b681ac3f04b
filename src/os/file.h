// Files and folders. Paths are UTF-8.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

// The file system as a target sees it: its root, and its user's rights. Whatever path a target
// chose is opened through its view. NULL is our own view. Counted; safe across threads.
struct os_view;
struct os_view *os_view_retain(struct os_view *view);
void os_view_release(struct os_view *view);
uint32_t os_view_user(const struct os_view *view); // its user id; 0 on Windows
uint32_t os_view_group(const struct os_view *view);
bool os_view_is_confined(const struct os_view *view); // it has another root folder than ours

bool os_has_user_ids(void); // false on Windows

// Our own root with that user's rights and no further groups. It is NULL if we have no rights to
// drop. False on failure.
bool os_view_of_user(uint32_t uid, uint32_t gid, struct os_view **view);

// Tells one version of one file from every other.
struct os_file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    int64_t modified_ns; // since 1970
    int64_t changed_ns;  // the same for any change to it, which only Windows lets a user set
};

// A regular file's contents, mapped. If the file is cut short meanwhile, the lost part reads as
// zeros.
struct os_mapping {
    struct bytes bytes;
    struct os_file_identity identity;
    uint32_t owner;              // its user id; 0 on Windows
    struct guarded_range *guard; // what supplies those zeros
};

// These three refuse anything but a regular file, and never block on a pipe or a device.
hst_status os_file_map(struct os_view *view, const char *path, hst_error *err,
                       struct os_mapping *mapping);
bool os_file_identify(struct os_view *view, const char *path, struct os_file_identity *identity);
void os_file_unmap(struct os_mapping *mapping);

// Holds a file open, so that it can be identified often and cheaply, whatever becomes of its name.
// Gives OS_NOT_HELD on failure, when descriptors are scarce, and always on Windows.
enum { OS_NOT_HELD = -1 };
int os_file_hold(struct os_view *view, const char *path);
bool os_file_identify_held(int held, struct os_file_identity *identity);
void os_file_let_go(int held); // this and the one above accept OS_NOT_HELD

// Drops these mapped bytes from our resident memory. They still read the same.
void os_file_forget(struct bytes mapped);

// As fopen, in binary mode. No child inherits the file, and it can be renamed while open.
// "wx" fails if the name exists, even as a link.
FILE *os_file_open(const char *path, const char *mode);

// Reads to the end of any stream, such as a pipe or a file of /proc. HST_LIMIT past `size_limit`.
hst_status os_stream_read(FILE *stream, const char *name, size_t size_limit, hst_error *err,
                          struct buffer *out);
hst_status os_file_read(const char *path, size_t size_limit, hst_error *err, struct buffer *out);

// Stops a standard stream from translating line ends.
void os_stream_set_binary(FILE *stream);

enum os_path_kind { OS_PATH_MISSING, OS_PATH_FILE, OS_PATH_FOLDER, OS_PATH_OTHER };
enum os_path_kind os_path_kind(const char *path);

// True for another user's file in a folder such as /tmp, where only its owner may rename it.
bool os_file_is_pinned(const char *path);

// Each gives false, with errno, on failure.
bool os_file_rename(const char *from, const char *to); // replaces `to`
bool os_file_remove(const char *path);
bool os_folder_make(const char *path); // with its parents; true if it exists
bool os_folder_list(const char *path, void (*visit)(void *context, const char *name),
                    void *context);
bool os_path_absolute(const char *path, struct buffer *out); // of something that exists
