// The .sp layout, little-endian and unpadded: the magic, then 32 bits each for the version, the
// target's pointer size and the number of threads. Each thread is a 32-bit count and that many
// 64-bit run-time addresses, leaf first, with a 0 after each sample.
#pragma once

#define SP_MAGIC "\x4a\x4f\x45\x4d\x41\x4d\x41"

enum { SP_MAGIC_SIZE = 7, SP_VERSION = 1, SP_ADDRESS_SIZE = 8 };
