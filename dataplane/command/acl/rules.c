#include "dataplane/command/acl/rules.h"

#include <ctype.h>
#include <sodium.h>

#include "base/allocate.h"
#include "dataplane/command/command.h"

enum { HASH_DIGITS = 2 * crypto_hash_sha256_BYTES };

/* A rule's complaint, or NULL if it was applied. */
typedef const char *verdict;

#define SYNTAX_ERROR "Syntax error"
#define UNKNOWN_NAME "Unknown command or category name in ACL"
#define AFTER_ALL(what)                                      \
    "Adding a pattern after the * pattern (or the 'all" what \
    "' flag) is not valid and does not have any "            \
    "effect. Try 'reset" what "' to start with an empty list of "

static struct slice after(struct slice text, size_t skipped)
{
    slice_advance(&text, skipped);
    return text;
}

static bool is_one_word(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!text.data[i] || isspace((unsigned char)text.data[i]))
            return false;
    }
    return true;
}

static char *find_word(const struct buffer *words, size_t skipped, struct slice wanted)
{
    WORD_EACH (word, words) {
        if (slice_equal(slice_of(word + skipped), wanted))
            return word;
    }
    return NULL;
}

static char *add_word(struct buffer *words, const char *prefix, struct slice word)
{
    size_t start = words->size;
    buffer_printf(words, "%s%.*s", prefix, (int)word.size, word.data);
    words->size++;
    return words->data + start;
}

static void remove_word(struct buffer *words, char *word)
{
    size_t size = strlen(word) + 1;
    memmove(word, word + size, (size_t)(words->data + words->size - word) - size);
    words->size -= size;
}

/* A rule makes the earlier ones about the same thing, and about its subcommands, moot. */
static void record_rule(struct selector *selector, char sign, struct slice subject)
{
    struct buffer *rules = &selector->rules;
    for (size_t at = 0; at < rules->size;) {
        char *rule = rules->data + at;
        if (strncasecmp(rule + 1, subject.data, subject.size) == 0 &&
            strchr("|", rule[1 + subject.size]))
            remove_word(rules, rule);
        else
            at += strlen(rule) + 1;
    }
    for (char *letter = add_word(rules, (char[]){sign, '\0'}, subject); *letter; letter++)
        *letter = (char)tolower(*letter);
}

static void allow(struct selector *selector, const struct command *command, bool allowed)
{
    size_t number = command_number(command);
    selector->commands[number / 64] &= ~((uint64_t)1 << number % 64);
    selector->commands[number / 64] |= (uint64_t)allowed << number % 64;
}

static void allow_with_subcommands(struct selector *selector, const struct command *command,
                                   bool allowed)
{
    allow(selector, command, allowed);
    for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
        allow(selector, sub, allowed);
}

static verdict apply_category(struct selector *selector, struct slice name, bool allowed)
{
    unsigned category = command_category_named(name);
    if (!category)
        return UNKNOWN_NAME;
    for (const struct command *const *row = command_rows; *row; row++) {
        bool is_withheld =
            allowed && (*row)->flags & PRIVILEGED && !(category & (ACL_ADMIN | ACL_DANGEROUS));
        if (command_categories(*row) & category && !is_withheld)
            allow_with_subcommands(selector, *row, allowed);
    }
    return NULL;
}

/* "+select|0": a command with no subcommands, allowed for one first argument. The rule itself is
 * the record of that. */
static verdict check_first_argument(struct slice subject)
{
    const char *bar = memrchr(subject.data, '|', subject.size);
    const struct command *command =
        bar ? command_find_by_full_name((struct slice){subject.data, (size_t)(bar - subject.data)})
            : NULL;
    if (!command)
        return UNKNOWN_NAME;
    if (strchr(command->name, '|'))
        return "Allowing first-arg of a subcommand is not supported";
    if (bar == subject.data + subject.size - 1 || !is_one_word(subject))
        return SYNTAX_ERROR;
    return command->subcommands ? UNKNOWN_NAME : NULL;
}

static verdict apply_command_rule(struct selector *selector, struct slice rule)
{
    bool allowed = rule.data[0] == '+';
    struct slice subject = after(rule, 1);
    const struct command *command = command_find_by_full_name(subject);
    verdict complaint = NULL;
    if (subject.size > 0 && subject.data[0] == '@')
        complaint = apply_category(selector, after(subject, 1), allowed);
    else if (command)
        allow_with_subcommands(selector, command, allowed);
    else
        complaint = allowed ? check_first_argument(subject) : UNKNOWN_NAME;
    if (!complaint)
        record_rule(selector, rule.data[0], subject);
    return complaint;
}

static verdict apply_key_pattern(struct selector *selector, struct slice rule)
{
    if (selector->all_keys)
        return AFTER_ALL("keys") "patterns";
    unsigned needs = rule.data[0] == '~' ? NEED_READ | NEED_WRITE : 0;
    while (rule.data[0] != '~') {
        slice_advance(&rule, 1);
        int letter = rule.size ? toupper((unsigned char)rule.data[0]) : 0;
        unsigned need = letter == 'R' ? NEED_READ : letter == 'W' ? NEED_WRITE : 0;
        if (need ? needs & need : letter != '~' || !needs)
            return SYNTAX_ERROR;
        needs |= need;
    }
    struct slice pattern = after(rule, 1);
    if (!is_one_word(pattern))
        return SYNTAX_ERROR;
    char *word = find_word(&selector->keys, 1, pattern);
    word = word ? word : add_word(&selector->keys, "0", pattern);
    word[0] = (char)(word[0] | needs);
    return NULL;
}

static verdict apply_channel_pattern(struct selector *selector, struct slice pattern)
{
    if (selector->all_channels)
        return AFTER_ALL("channels") "channels";
    if (!is_one_word(pattern))
        return SYNTAX_ERROR;
    if (!find_word(&selector->channels, 0, pattern))
        add_word(&selector->channels, "", pattern);
    return NULL;
}

static verdict apply_to_selector(struct selector *selector, struct slice rule)
{
    bool all_keys = slice_is(rule, "allkeys") || slice_is(rule, "~*");
    bool all_channels = slice_is(rule, "allchannels") || slice_is(rule, "&*");
    bool all_commands = slice_is(rule, "allcommands") || slice_is(rule, "+@all");
    if (all_keys || slice_is(rule, "resetkeys")) {
        selector->all_keys = all_keys;
        selector->keys.size = 0;
    } else if (all_channels || slice_is(rule, "resetchannels")) {
        selector->all_channels = all_channels;
        selector->channels.size = 0;
    } else if (all_commands || slice_is(rule, "nocommands") || slice_is(rule, "-@all")) {
        selector->began_with_all = all_commands;
        selector->rules.size = 0;
        memset(selector->commands, all_commands ? 0xff : 0, sizeof selector->commands);
    } else if (rule.data[0] == '~' || rule.data[0] == '%') {
        return apply_key_pattern(selector, rule);
    } else if (rule.data[0] == '&') {
        return apply_channel_pattern(selector, after(rule, 1));
    } else {
        return rule.data[0] == '+' || rule.data[0] == '-' ? apply_command_rule(selector, rule)
                                                          : SYNTAX_ERROR;
    }
    return NULL;
}

static struct selector *add_selector(struct user *user, bool all_channels)
{
    user->selectors = reallocate(user->selectors, ++user->selector_count * sizeof *user->selectors);
    user->selectors[user->selector_count - 1] = (struct selector){.all_channels = all_channels};
    return &user->selectors[user->selector_count - 1];
}

static void keep_selectors(struct user *user, size_t count)
{
    while (user->selector_count > count)
        selector_clear(&user->selectors[--user->selector_count]);
}

static verdict apply_new_selector(struct user *user, struct slice rules, bool all_channels)
{
    struct selector *selector = add_selector(user, all_channels);
    verdict complaint = NULL;
    while (rules.size > 0 && !complaint) {
        struct slice rule = slice_take_until(&rules, ' ');
        complaint = rule.size > 0 ? apply_to_selector(selector, rule) : NULL;
    }
    return complaint;
}

static struct slice hash_password(char hex[static HASH_DIGITS + 1], struct slice password)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)password.data, password.size);
    return (struct slice){sodium_bin2hex(hex, HASH_DIGITS + 1, hash, sizeof hash), HASH_DIGITS};
}

static bool is_hash(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!text.data[i] || !strchr("0123456789abcdef", text.data[i]))
            return false;
    }
    return text.size == HASH_DIGITS;
}

static verdict apply_password(struct user *user, struct slice rule)
{
    char hex[HASH_DIGITS + 1], sign = rule.data[0];
    struct slice hash =
        sign == '>' || sign == '<' ? hash_password(hex, after(rule, 1)) : after(rule, 1);
    if (!is_hash(hash))
        return "The password hash must be exactly 64 characters and contain only lowercase "
               "hexadecimal characters";
    char *known = find_word(&user->passwords, 0, hash);
    if (sign == '>' || sign == '#') {
        if (!known)
            add_word(&user->passwords, "", hash);
        user->needs_no_password = false;
        return NULL;
    }
    if (!known)
        return "The password you are trying to remove from the user does not exist";
    remove_word(&user->passwords, known);
    return NULL;
}

static verdict apply(struct user *user, struct slice rule, bool all_channels)
{
    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        user->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "skip-sanitize-payload") || slice_is(rule, "sanitize-payload")) {
        user->skips_sanitizing = !slice_is(rule, "sanitize-payload");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        user->needs_no_password = slice_is(rule, "nopass");
        user->passwords.size = 0;
    } else if (slice_is(rule, "clearselectors")) {
        keep_selectors(user, 1);
    } else if (slice_is(rule, "reset")) {
        user->enabled = user->needs_no_password = user->skips_sanitizing = false;
        user->passwords.size = 0;
        keep_selectors(user, 0);
        add_selector(user, all_channels);
    } else if (rule.data[0] && strchr("><#!", rule.data[0])) {
        return apply_password(user, rule);
    } else if (rule.data[0] == '(') {
        return apply_new_selector(user, (struct slice){rule.data + 1, rule.size - 2}, all_channels);
    } else {
        return apply_to_selector(user->selectors, rule);
    }
    return NULL;
}

static bool check_parentheses(const struct slice *rules, size_t count, struct buffer *why)
{
    const struct slice *open = NULL;
    for (const struct slice *rule = rules; rule < rules + count; rule++) {
        if (rule->size > 0 && (open || rule->data[0] == '('))
            open = rule->data[rule->size - 1] == ')' ? NULL : open ? open : rule;
    }
    if (open)
        buffer_printf(why, "Unmatched parenthesis in acl selector starting at '%.*s'.",
                      SLICE_PRINT(*open, 256));
    return !open;
}

bool user_apply(struct user *user, const struct slice *rules, size_t count, bool all_channels,
                struct buffer *why)
{
    if (!check_parentheses(rules, count, why))
        return false;
    /* A selector may have been split at its spaces. */
    struct buffer rule = {0};
    verdict complaint = NULL;
    for (size_t i = 0; i < count && !complaint; i++) {
        buffer_append(&rule, " ", rule.size > 0);
        buffer_append(&rule, rules[i].data, rules[i].size);
        if (rule.size == 0 || (rule.data[0] == '(' && rule.data[rule.size - 1] != ')'))
            continue;
        complaint = apply(user, buffer_slice(&rule), all_channels);
        if (complaint)
            buffer_printf(why, "Error in ACL SETUSER modifier '%.*s': %s",
                          rule.data[0] == '<' ? 1 : (int)LESSER(rule.size, (size_t)256), rule.data,
                          complaint);
        rule.size = 0;
    }
    buffer_free(&rule);
    return !complaint;
}

struct user *user_new(struct slice name, bool all_channels)
{
    struct user *user = allocate_zeroed(sizeof *user);
    user->holders = 1;
    user->name = memcpy(allocate_zeroed(name.size + 1), name.data, name.size);
    add_selector(user, all_channels);
    return user;
}

static void unshare(struct buffer *words)
{
    struct slice shared = buffer_slice(words);
    *words = (struct buffer){0};
    buffer_append(words, shared.data, shared.size);
}

struct user *user_copy(const struct user *user)
{
    struct user *copy = user_new(slice_of(user->name), false);
    copy->identity = user->identity;
    copy->enabled = user->enabled;
    copy->needs_no_password = user->needs_no_password;
    copy->skips_sanitizing = user->skips_sanitizing;
    buffer_append(&copy->passwords, user->passwords.data, user->passwords.size);
    keep_selectors(copy, 0);
    for (size_t i = 0; i < user->selector_count; i++) {
        struct selector *selector = add_selector(copy, false);
        *selector = user->selectors[i];
        unshare(&selector->rules);
        unshare(&selector->keys);
        unshare(&selector->channels);
    }
    return copy;
}

bool user_accepts_password(const struct user *user, struct slice password)
{
    char hex[HASH_DIGITS + 1];
    hash_password(hex, password);
    bool matches = user->needs_no_password;
    WORD_EACH (known, &user->passwords)
        matches |= sodium_memcmp(known, hex, HASH_DIGITS) == 0;
    return user->enabled && matches;
}

void selector_describe_commands(const struct selector *selector, struct buffer *out)
{
    buffer_printf(out, "%c@all", selector->began_with_all ? '+' : '-');
    WORD_EACH (rule, &selector->rules)
        buffer_printf(out, " %s", rule);
}

void selector_describe_keys(const struct selector *selector, struct buffer *out)
{
    static const char *const prefixes[] = {
        [NEED_READ] = "%R", [NEED_WRITE] = "%W", [NEED_READ | NEED_WRITE] = ""};
    buffer_printf(out, "%s", selector->all_keys ? "~*" : "");
    WORD_EACH (word, &selector->keys)
        buffer_printf(out, "%s%s~%s", word == selector->keys.data ? "" : " ",
                      prefixes[word[0] - '0'], word + 1);
}

void selector_describe_channels(const struct selector *selector, struct buffer *out)
{
    buffer_printf(out, "%s", selector->all_channels ? "&*" : "");
    WORD_EACH (word, &selector->channels)
        buffer_printf(out, "%s&%s", word == selector->channels.data ? "" : " ", word);
}

static void describe_selector(const struct selector *selector, struct buffer *out)
{
    selector_describe_keys(selector, out);
    buffer_printf(out, "%s%s", selector->all_keys || selector->keys.size ? " " : "",
                  selector->all_channels ? "" : "resetchannels ");
    selector_describe_channels(selector, out);
    buffer_printf(out, "%s", selector->all_channels || selector->channels.size ? " " : "");
    selector_describe_commands(selector, out);
}

void user_describe(const struct user *user, struct buffer *out)
{
    buffer_printf(out, "user %s %s%s %ssanitize-payload ", user->name, user->enabled ? "on" : "off",
                  user->needs_no_password ? " nopass" : "", user->skips_sanitizing ? "skip-" : "");
    WORD_EACH (hash, &user->passwords)
        buffer_printf(out, "#%s ", hash);
    describe_selector(user->selectors, out);
    for (size_t i = 1; i < user->selector_count; i++) {
        buffer_printf(out, " (");
        describe_selector(&user->selectors[i], out);
        buffer_printf(out, ")");
    }
}
