#include "dataplane/script/repertoire.h"

#include "base/allocate.h"

void function_library_release(struct function_library *library)
{
    if (--library->references > 0)
        return;
    for (size_t i = 0; i < library->function_count; i++)
        free(library->functions[i].name);
    free(library->functions);
    buffer_free(&library->name);
    buffer_free(&library->code);
    free(library);
}

void repertoire_release(struct repertoire *repertoire)
{
    if (!repertoire || --repertoire->references > 0)
        return;
    for (size_t i = 0; i < repertoire->library_count; i++)
        function_library_release(repertoire->libraries[i]);
    free(repertoire->libraries);
    free(repertoire->functions);
    free(repertoire);
}

struct repertoire *repertoire_current(struct worker *worker)
{
    struct script_library *library = library_lock(worker);
    struct repertoire *repertoire = library->repertoire;
    if (repertoire)
        repertoire->references++;
    roll_unlock(&library->roll);
    return repertoire ? repertoire : repertoire_derive(NULL, NULL, NULL, 0, NULL);
}

void repertoire_publish(struct worker *worker, struct repertoire *repertoire)
{
    struct script_library *library = library_lock(worker);
    struct repertoire *old = library->repertoire;
    library->repertoire = repertoire;
    library->repertoire_version++;
    roll_unlock(&library->roll);
    repertoire_release(old);
}

static struct function_library *find_among(struct function_library *const *libraries, size_t count,
                                           struct slice name)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(buffer_slice(&libraries[i]->name), name))
            return libraries[i];
    }
    return NULL;
}

struct function_library *repertoire_find_library(const struct repertoire *repertoire,
                                                 struct slice name)
{
    return find_among(repertoire->libraries, repertoire->library_count, name);
}

/* How many of the sorted `functions` come before that name. */
static size_t place_among(const struct function *const *functions, size_t count, struct slice name)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strncasecmp(functions[middle]->name, name.data, name.size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct function *repertoire_find_function(const struct repertoire *repertoire,
                                                struct slice name)
{
    size_t place = place_among(repertoire->functions, repertoire->function_count, name);
    return place < repertoire->function_count && slice_is(name, repertoire->functions[place]->name)
               ? repertoire->functions[place]
               : NULL;
}

static int compare_functions(const void *a, const void *b)
{
    return strcasecmp((*(const struct function *const *)a)->name,
                      (*(const struct function *const *)b)->name);
}

static void include(struct repertoire *repertoire, struct function_library *library)
{
    library->references++;
    repertoire->libraries[repertoire->library_count++] = library;
    repertoire->function_count += library->function_count;
    repertoire->code_bytes += library->code.size;
}

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)(*(void *const *)a), right = (uintptr_t)(*(void *const *)b);
    return (left > right) - (left < right);
}

/* Copies those of the base's functions whose libraries aren't `gone`, and returns how many. */
static size_t keep_functions(const struct function **out, const struct repertoire *base,
                             struct buffer *gone)
{
    size_t count = 0, gone_count = gone->size / sizeof(void *);
    if (gone_count > 0)
        qsort(gone->data, gone_count, sizeof(void *), compare_addresses);
    for (size_t i = 0; base && i < base->function_count; i++) {
        if (gone_count == 0 || !bsearch(&base->functions[i]->library, gone->data, gone_count,
                                        sizeof(void *), compare_addresses))
            out[count++] = base->functions[i];
    }
    return count;
}

/* Merges `fresh` into the first `kept` functions, from the end. Returns one whose name is taken. */
static const struct function *merge_functions(const struct function **functions, size_t kept,
                                              const struct function **fresh, size_t count)
{
    qsort(fresh, count, sizeof(void *), compare_functions);
    for (; count > 0; count--) {
        const struct function **next = &fresh[count - 1];
        size_t place = place_among(functions, kept, slice_of((*next)->name));
        if ((place < kept && compare_functions(&functions[place], next) == 0) ||
            (count > 1 && compare_functions(next - 1, next) == 0))
            return *next;
        memmove(functions + place + count, functions + place, (kept - place) * sizeof(void *));
        functions[place + count - 1] = *next;
        kept = place;
    }
    return NULL;
}

struct repertoire *repertoire_derive(const struct repertoire *base,
                                     const struct function_library *dropped,
                                     struct function_library *const *added, size_t added_count,
                                     struct buffer *why)
{
    size_t base_count = base ? base->library_count : 0;
    struct repertoire *repertoire = allocate(sizeof *repertoire);
    *repertoire = (struct repertoire){
        .references = 1, .libraries = allocate((base_count + added_count + 1) * sizeof(void *))};
    struct buffer gone = {0};
    for (size_t i = 0; i < base_count; i++) {
        struct function_library *library = base->libraries[i];
        if (library != dropped && !find_among(added, added_count, buffer_slice(&library->name)))
            include(repertoire, library);
        else
            buffer_append(&gone, &library, sizeof(void *));
    }
    for (size_t i = 0; i < added_count; i++)
        include(repertoire, added[i]);

    repertoire->functions = allocate((repertoire->function_count + 1) * sizeof(void *));
    size_t kept = keep_functions(repertoire->functions, base, &gone), count = 0;
    const struct function **fresh =
        allocate((repertoire->function_count - kept + 1) * sizeof(void *));
    for (size_t i = 0; i < added_count; i++) {
        for (size_t j = 0; j < added[i]->function_count; j++)
            fresh[count++] = &added[i]->functions[j];
    }
    const struct function *twin = merge_functions(repertoire->functions, kept, fresh, count);
    free(fresh);
    buffer_free(&gone);
    if (!twin)
        return repertoire;
    buffer_printf(why, "ERR Function %s already exists", twin->name);
    repertoire_release(repertoire);
    return NULL;
}

bool repertoire_extends(const struct repertoire *repertoire, const struct repertoire *earlier)
{
    /* Libraries keep their order, so the loss of any would have moved the last. */
    size_t count = earlier->library_count;
    return count > 0 && count <= repertoire->library_count &&
           repertoire->libraries[count - 1] == earlier->libraries[count - 1];
}
