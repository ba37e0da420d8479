#include "control/config/guards.h"

#include <ctype.h>

#include "base/log.h"
#include "base/words.h"
#include "control/config/directive.h"

/* One word of `bind`. */
struct binding {
    bool is_optional; /* It began with a minus. */
    bool is_loopback, is_any;
    struct ip_address address;
};

static bool parse_binding(const char *word, struct binding *binding)
{
    *binding = (struct binding){.is_optional = *word == '-'};
    word += binding->is_optional;
    if (strcasecmp(word, "localhost") == 0 || strcmp(word, "::1") == 0) {
        binding->is_loopback = true;
        return true;
    }
    bool any_v4 = strcmp(word, "*") == 0 || strcmp(word, "0.0.0.0") == 0;
    binding->is_any = any_v4 || strcmp(word, "::*") == 0 || strcmp(word, "::") == 0;
    binding->is_loopback = strncmp(word, "127.", 4) == 0;
    /* For a wildcard, only the family matters. */
    return ip_parse(!binding->is_any ? word
                    : any_v4         ? "192.0.2.1"
                                     : "2001:db8::1",
                    &binding->address);
}

static bool next_binding(struct slice *rest, struct buffer *word)
{
    word->size = 0;
    bool found = words_next(rest, word) == WORD_FOUND;
    buffer_append(word, "", 1);
    return found;
}

static bool parse_bind(const struct directive *directive, const char *value, void *field,
                       struct buffer *why)
{
    struct buffer word = {0};
    struct binding binding;
    for (struct slice rest = slice_of(value); why->size == 0 && next_binding(&rest, &word);) {
        if (!parse_binding(word.data, &binding))
            buffer_printf(why, "each word must be an IP address, * or ::*");
    }
    buffer_free(&word);
    return why->size == 0 && text_syntax.parse(directive, value, field, why);
}

static bool open_addresses(struct config *config, const char *word)
{
    const struct address_list *addresses = &config->settings.start.network.addresses;
    struct binding binding;
    parse_binding(word, &binding);
    uint32_t matched = 0;
    for (unsigned i = 0; !binding.is_loopback && i < addresses->count; i++) {
        struct ip_address ours = addresses->items[i].address;
        if (binding.is_any ? ip_family(ours) == ip_family(binding.address)
                           : ip_equal(ours, binding.address))
            matched |= 1U << i;
    }
    config->settings.bound_addresses |= matched;
    return matched || binding.is_loopback || binding.is_any || binding.is_optional ||
           log_failure("%s: bind %s: that is not an address of the appliance; give it to "
                       "\"address\" and its port to \"nic\", or bind one that \"address\" has",
                       config->bind_given_at, word);
}

bool guards_finish(struct config *config)
{
    struct buffer word = {0};
    bool good = true;
    config->settings.bound_addresses = 0;
    for (struct slice rest = slice_of(config->bind); good && next_binding(&rest, &word);)
        good = open_addresses(config, word.data);
    buffer_free(&word);
    return good;
}

void guards_announce(const struct config *config)
{
    if (config->settings.bound_addresses == 0)
        log_warning("only this host is served, because of \"bind %s\"; to serve others, change %s "
                    "to \"bind *\" and set a password",
                    config->bind, config->bind_given_at);
}

static bool take_name(struct slice *rest, char name[static RENAME_BYTES])
{
    size_t size = strcspn(rest->data, " ");
    if (size >= RENAME_BYTES)
        return false;
    memset(name, 0, RENAME_BYTES);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)tolower((unsigned char)rest->data[i]);
    slice_advance(rest, size);
    return true;
}

/* Each use adds one. An empty new name leaves a space at the end of the value. */
static bool parse_rename(const struct directive *directive, const char *value, void *field,
                         struct buffer *why)
{
    (void)directive;
    struct renames *renames = field;
    struct rename rename;
    struct slice rest = slice_of(value);
    if (!take_name(&rest, rename.from) || !rename.from[0] || rest.size == 0 ||
        (slice_advance(&rest, 1), !take_name(&rest, rename.to)) || rest.size > 0)
        return REFUSE(why,
                      "argument must be a command, and its new name or \"\", in under %d bytes",
                      RENAME_BYTES);
    for (unsigned i = 0; i < renames->count; i++) {
        if (strcmp(renames->items[i].from, rename.from) == 0 ||
            (rename.to[0] && strcmp(renames->items[i].to, rename.to) == 0))
            return REFUSE(why, "an earlier line has renamed that command, or used that name");
    }
    if (renames->count == LENGTH(renames->items))
        return REFUSE(why, "at most %zu commands can be renamed; use ACL rules",
                      LENGTH(renames->items));
    renames->items[renames->count++] = rename;
    return true;
}

static const struct value_syntax bind_syntax = {parse_bind, value_format_text, .takes_words = true},
                                 rename_syntax = {parse_rename, value_format_nothing,
                                                  .takes_words = true};

// clang-format off
const struct directive guard_directives[] = {
    {"bind", &bind_syntax, FIELD(bind), "* -::*", 0,
     "Which of the appliance's addresses other hosts may use. With only loopback ones, none."},
    {"rename-command", &rename_syntax, SETTING(start.renames), NULL, SECRET,
     "A command, and the name that clients must use for it, or \"\" for none. It may be repeated."},
    {0},
};
// clang-format on
