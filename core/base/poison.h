/* Tells AddressSanitizer of the slack within an allocation, so that it sees a stray access there.
 * In other builds these do nothing. */
#ifndef TENON_BASE_POISON_H
#define TENON_BASE_POISON_H

#include <stddef.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TN_POISONS 1
#endif
#endif
#if !defined(TN_POISONS) && defined(__SANITIZE_ADDRESS__)
#define TN_POISONS 1
#endif

#ifdef TN_POISONS
#include <sanitizer/asan_interface.h>
#define tn_poison __asan_poison_memory_region
#define tn_unpoison __asan_unpoison_memory_region
#else
#define TN_POISONS 0
#define tn_poison(memory, size) ((void)(memory), (void)(size))
#define tn_unpoison(memory, size) ((void)(memory), (void)(size))
#endif

#endif
