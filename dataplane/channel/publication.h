/* A value that one process publishes and others copy, with no lock. It is kept as a version and a
 * pair: the current value, picked by the version's low bit, and room for the next. A writer that
 * dies midway leaves the last value whole. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* `from` may be torn, so a count in it is read from `to` once copied, and is bounded. */
typedef void publication_copier(void *to, const void *from);

/* `size` is that of each of the pair. */
static inline void publication_write(_Atomic uint64_t *version, void *pair, size_t size,
                                     publication_copier *copy, const void *value)
{
    uint64_t next = *version + 1;
    /* Pairs with the reader's fence, so that one who meets this copy finds its version old. */
    atomic_thread_fence(memory_order_release);
    copy((char *)pair + next % 2 * size, value);
    *version = next;
}

/* Returns the version that it copied. */
static inline uint64_t publication_read(const _Atomic uint64_t *version, const void *pair,
                                        size_t size, publication_copier *copy, void *value)
{
    for (;;) {
        uint64_t current = *version;
        copy(value, (const char *)pair + current % 2 * size);
        atomic_thread_fence(memory_order_acquire);
        if (*version == current)
            return current;
    }
}
