/* Unions, intersections and differences. A plain set may be an input, with every score 1. */
#include <math.h>

#include "base/allocate.h"
#include "dataplane/command/zset/zset.h"
#include "store/members.h"
#include "store/set/set.h"

enum operation { UNION, INTERSECTION, INTERSECTION_SIZE, DIFFERENCE };
enum aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX };

struct input {
    const struct entry *entry;
    size_t count;
    double weight;
    size_t position;
};

struct algebra {
    struct call *call;
    enum operation operation;
    const char *store_event; /* NULL unless the first argument is a destination. */
    struct input *inputs;
    size_t input_count;
    enum aggregate aggregate;
    bool with_scores;
    int64_t limit; /* Of `matches`. Zero is none. */

    struct large_zset *draft;
    int64_t matches;
    bool finished;
};

static bool find_inputs(struct algebra *algebra, size_t position)
{
    struct call *call = algebra->call;
    for (size_t i = 0; i < algebra->input_count; i++) {
        struct key key = call_key(call, position + i);
        const struct entry *entry = call_lookup(call, &key);
        if (entry && entry->type != TYPE_ZSET && entry->type != TYPE_SET)
            return call_fail(call, ERROR_WRONG_TYPE);
        algebra->inputs[i] =
            (struct input){entry, entry ? value_kind_of(entry)->count(entry) : 0, 1, i};
        call_pace(call, 4);
    }
    return true;
}

static bool parse_weights(struct algebra *algebra, size_t position)
{
    for (size_t i = 0; i < algebra->input_count; i++) {
        if (!number_parse_double(algebra->call->args[position + i], &algebra->inputs[i].weight))
            return call_fail(algebra->call, "ERR weight value is not a float");
    }
    return true;
}

static bool parse_aggregate(struct algebra *algebra, struct slice word)
{
    static const char *const names[] = {"sum", "min", "max"};
    for (algebra->aggregate = 0; algebra->aggregate < LENGTH(names); algebra->aggregate++) {
        if (slice_is(word, names[algebra->aggregate]))
            return true;
    }
    return call_fail(algebra->call, ERROR_SYNTAX);
}

static bool parse_options(struct algebra *algebra, size_t position)
{
    struct call *call = algebra->call;
    bool weighs = algebra->operation == UNION || algebra->operation == INTERSECTION;
    bool counts = algebra->operation == INTERSECTION_SIZE, valid = true;
    while (valid && position < call->count) {
        struct slice word = call->args[position++];
        size_t following = call->count - position;
        if (weighs && following >= algebra->input_count && slice_is(word, "weights")) {
            valid = parse_weights(algebra, position);
            position += algebra->input_count;
        } else if (weighs && following > 0 && slice_is(word, "aggregate")) {
            valid = parse_aggregate(algebra, call->args[position++]);
        } else if (counts && following > 0 && slice_is(word, "limit")) {
            valid = call_count(call, position++, 0, "ERR LIMIT can't be negative", &algebra->limit);
        } else if (!counts && !algebra->store_event && slice_is(word, "withscores")) {
            algebra->with_scores = true;
        } else {
            valid = call_fail(call, ERROR_SYNTAX);
        }
    }
    return valid;
}

/* Sums depend on their order, and Redis's is from the smallest input to the largest. */
static int smaller_first(const void *first, const void *second)
{
    const struct input *a = first, *b = second;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static bool is_plain(const struct input *input)
{
    return input->entry && input->entry->type == TYPE_SET;
}

static void pace(struct algebra *algebra, struct slice name)
{
    call_pace(algebra->call, 2 + name.size / CACHE_LINE);
}

static bool find_score(struct algebra *algebra, const struct input *input, struct slice name,
                       double *score)
{
    pace(algebra, name);
    if (is_plain(input)) {
        *score = 1;
        return set_contains(input->entry, name);
    }
    struct zset_place place;
    zset_find(input->entry, name, &place);
    *score = place.score;
    return place.found;
}

static double or_zero(double score)
{
    return isnan(score) ? 0 : score;
}

static double combine(enum aggregate aggregate, double total, double score)
{
    if (aggregate == AGGREGATE_SUM)
        return or_zero(total + score);
    return (aggregate == AGGREGATE_MIN ? score < total : score > total) ? score : total;
}

static void keep(struct algebra *algebra, struct slice name, double score)
{
    large_zset_draft_add(algebra->draft, algebra->call->heap, name, hash_of(name), score);
}

/* What is done with each member of an input, whose score has been weighted. */
typedef void member_action(struct algebra *algebra, struct slice name, double score);

static void merge(struct algebra *algebra, struct slice name, double score)
{
    uint64_t hash = hash_of(name);
    struct entry *member = index_find(&algebra->draft->index, name, hash);
    if (member)
        member_set_score(member, combine(algebra->aggregate, member_score(member), score));
    else
        large_zset_draft_add(algebra->draft, algebra->call->heap, name, hash, score);
}

static void strike_out(struct algebra *algebra, struct slice name, double score)
{
    (void)score;
    uint64_t hash = hash_of(name);
    struct entry *member = index_find(&algebra->draft->index, name, hash);
    if (member)
        large_zset_draft_remove(algebra->draft, algebra->call->heap, member, hash);
    algebra->finished = algebra->draft->index.count == 0;
}

static void keep_if_in_all(struct algebra *algebra, struct slice name, double score)
{
    for (size_t i = 1; i < algebra->input_count; i++) {
        double other;
        if (!find_score(algebra, &algebra->inputs[i], name, &other))
            return;
        score = combine(algebra->aggregate, score, other * algebra->inputs[i].weight);
    }
    if (algebra->draft)
        keep(algebra, name, score);
    algebra->finished = ++algebra->matches == algebra->limit;
}

static void keep_if_in_no_other(struct algebra *algebra, struct slice name, double score)
{
    double other;
    for (size_t i = 1; i < algebra->input_count; i++) {
        if (find_score(algebra, &algebra->inputs[i], name, &other))
            return;
    }
    keep(algebra, name, score);
}

static void for_each_member(struct algebra *algebra, size_t number, member_action *act)
{
    const struct input *input = &algebra->inputs[number];
    if (is_plain(input)) {
        struct members_walk walk = members_walk(input->entry);
        for (struct member member; !algebra->finished && members_next(&walk, &member);) {
            act(algebra, member.name, input->weight);
            pace(algebra, member.name);
        }
        return;
    }
    struct zset_walk walk = zset_walk_all(input->entry, false);
    for (struct element element; !algebra->finished && zset_next(&walk, &element);) {
        act(algebra, element.member, or_zero(element.score * input->weight));
        pace(algebra, element.member);
    }
}

static size_t total_members(const struct algebra *algebra)
{
    size_t total = 0;
    for (size_t i = 0; i < algebra->input_count; i++)
        total += algebra->inputs[i].count;
    return total;
}

/* Whether to look up each of the first input's members in the others, rather than read them all. */
static bool should_probe(const struct algebra *algebra)
{
    if (algebra->operation == DIFFERENCE)
        return algebra->inputs[0].count * algebra->input_count / 2 <= total_members(algebra);
    return algebra->operation != UNION;
}

static void compute(struct algebra *algebra)
{
    bool subtracts = algebra->operation == DIFFERENCE;
    if (should_probe(algebra)) {
        for_each_member(algebra, 0, subtracts ? keep_if_in_no_other : keep_if_in_all);
        return;
    }
    for_each_member(algebra, 0, keep);
    for (size_t i = 1; i < algebra->input_count && !algebra->finished; i++)
        for_each_member(algebra, i, subtracts ? strike_out : merge);
}

static void deliver(struct algebra *algebra)
{
    struct call *call = algebra->call;
    struct key result = key_detached(algebra->store_event ? call->args[1] : SLICE(""));
    large_zset_sort(algebra->draft, call->heap, call_pacer(call));
    result.entry = zset_adopt(&call->access, result.name, algebra->draft);
    if (algebra->store_event) {
        zset_pack_if_small(&call->access, &result);
        zset_store(call, 1, &result, algebra->store_event);
    } else {
        zset_reply_walk(call, zset_listing(call, algebra->with_scores),
                        zset_walk_all(result.entry, false));
        garbage_add_entry(call->access.garbage, result.entry);
    }
}

static void evaluate(struct algebra *algebra)
{
    struct call *call = algebra->call;
    const struct input *inputs = algebra->inputs;
    if (algebra->operation != DIFFERENCE)
        qsort(algebra->inputs, algebra->input_count, sizeof *inputs, smaller_first);
    size_t reads =
        should_probe(algebra) ? inputs[0].count * algebra->input_count : total_members(algebra);
    if (call_postpone(call, reads * ZSET_SEARCH_WORK))
        return;
    if (algebra->operation == INTERSECTION_SIZE) {
        compute(algebra);
        reply_integer(call->reply, algebra->matches);
        return;
    }
    size_t at_least = algebra->operation == UNION ? inputs[algebra->input_count - 1].count : 0;
    algebra->draft = large_zset_new(call->heap, at_least);
    compute(algebra);
    deliver(algebra);
}

static void run(struct call *call, enum operation operation, const char *store_event)
{
    size_t first_key = store_event ? 3 : 2;
    int64_t count;
    if (!call_integer(call, first_key - 1, &count))
        return;
    if (count < 1) {
        reply_error(call->reply, "ERR at least 1 input key is needed for '%s' command",
                    call->command->name);
        return;
    }
    if ((size_t)count > call->count - first_key) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    struct algebra algebra = {call, operation, store_event,
                              allocate((size_t)count * sizeof(struct input)), (size_t)count};
    if (find_inputs(&algebra, first_key) && parse_options(&algebra, first_key + (size_t)count))
        evaluate(&algebra);
    free(algebra.inputs);
}

void zunion_command(struct call *call)
{
    run(call, UNION, NULL);
}

void zunionstore_command(struct call *call)
{
    run(call, UNION, "zunionstore");
}

void zinter_command(struct call *call)
{
    run(call, INTERSECTION, NULL);
}

void zinterstore_command(struct call *call)
{
    run(call, INTERSECTION, "zinterstore");
}

void zintercard_command(struct call *call)
{
    run(call, INTERSECTION_SIZE, NULL);
}

void zdiff_command(struct call *call)
{
    run(call, DIFFERENCE, NULL);
}

void zdiffstore_command(struct call *call)
{
    run(call, DIFFERENCE, "zdiffstore");
}
