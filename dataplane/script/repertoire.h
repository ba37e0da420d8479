/* The libraries of functions, as all cores see them. A repertoire never changes: the token's holder
 * makes a new one and publishes it. Repertoires and their libraries are counted by reference. */
#pragma once

#include "dataplane/script/library.h"

struct function {
    const struct function_library *library;
    char *name;
    struct slice description; /* Its data is NULL if there is none. */
    struct traits traits;
};

struct function_library {
    _Atomic size_t references;
    uint64_t id; /* Never used again. */
    struct buffer name, code;
    size_t function_count;
    struct function *functions;
};

void function_library_release(struct function_library *library);

struct repertoire {
    _Atomic size_t references;
    size_t library_count, function_count, code_bytes;
    struct function_library **libraries; /* Oldest first. */
    const struct function **functions;   /* By name, without regard to case. */
};

/* A reference to the published repertoire. */
struct repertoire *repertoire_current(struct worker *worker);

/* Takes the reference. */
void repertoire_publish(struct worker *worker, struct repertoire *repertoire);

void repertoire_release(struct repertoire *repertoire);

struct function_library *repertoire_find_library(const struct repertoire *repertoire,
                                                 struct slice name);
const struct function *repertoire_find_function(const struct repertoire *repertoire,
                                                struct slice name);

/* A repertoire of the `added` libraries, and those of `base`, if there is one, that have other
 * names and aren't `dropped`. NULL, with an error in `why`, if two functions share a name. */
struct repertoire *repertoire_derive(const struct repertoire *base,
                                     const struct function_library *dropped,
                                     struct function_library *const *added, size_t added_count,
                                     struct buffer *why);

/* Whether `earlier` has libraries, and `repertoire` still has them all. */
bool repertoire_extends(const struct repertoire *repertoire, const struct repertoire *earlier);
