/* A reader of JSON. */

/* Reads JSON (RFC 8259) in place. The text ends in a NUL, which no rule accepts, so that no
 * function can pass the end. Each returns 0 on failure, with `error` set. */
struct parser {
    char *at;
    const char *error;
};

static int fail(struct parser *p, const char *error) {
    if (!p->error)
        p->error = error;
    return 0;
}

static char peek(struct parser *p) {
    while (*p->at == ' ' || *p->at == '\n' || *p->at == '\r' || *p->at == '\t')
        p->at++;
    return *p->at;
}

static int take(struct parser *p, char c) {
    if (peek(p) != c)
        return 0;
    p->at++;
    return 1;
}

static int take_hex(struct parser *p, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        char c = *p->at, lower = (char)(c | 0x20);
        if (c >= '0' && c <= '9')
            *unit = *unit << 4 | (uint32_t)(c - '0');
        else if (lower >= 'a' && lower <= 'f')
            *unit = *unit << 4 | (uint32_t)(lower - 'a' + 10);
        else
            return fail(p, "a bad \\u escape");
    }
    return 1;
}

/* Decodes what follows `\u`. UTF-8 is never longer than the escape that it replaces. */
static int take_code_point(struct parser *p, char **out) {
    static const unsigned char LEAD[] = {0x00, 0xc0, 0xe0, 0xf0};
    uint32_t code, low;
    int rest;
    if (!take_hex(p, &code))
        return 0;
    if (code >= 0xd800 && code < 0xdc00 && p->at[0] == '\\' && p->at[1] == 'u') {
        p->at += 2;
        if (!take_hex(p, &low) || low < 0xdc00 || low > 0xdfff)
            return fail(p, "a bad \\u escape");
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    if (code >= 0xd800 && code <= 0xdfff)
        return fail(p, "a bad \\u escape");
    /* A NUL would cut the string short. Another control character keeps it from being a name. */
    if (code == 0)
        code = 1;
    rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(LEAD[rest] | code >> 6 * rest);
    while (rest-- > 0)
        *(*out)++ = (char)(0x80 | (code >> 6 * rest & 0x3f));
    return 1;
}

static int take_string(struct parser *p, const char **string) {
    static const char ESCAPED[] = "\"\\/bfnrt", MEANT[] = "\"\\/\b\f\n\r\t";
    char *out;
    if (!take(p, '"'))
        return fail(p, "expected a string");
    *string = out = p->at;
    while (*p->at != '"') {
        const char *escape;
        if ((unsigned char)*p->at < 0x20)
            return fail(p, "a string does not end");
        if (*p->at != '\\') {
            *out++ = *p->at++;
        } else if (p->at[1] == 'u') {
            p->at += 2;
            if (!take_code_point(p, &out))
                return 0;
        } else if (p->at[1] && (escape = strchr(ESCAPED, p->at[1])) != NULL) {
            *out++ = MEANT[escape - ESCAPED];
            p->at += 2;
        } else {
            return fail(p, "a bad escape");
        }
    }
    p->at++;
    *out = '\0';
    return 1;
}

/* Steps to the next item of an array or object; `seen` counts them from 0. Returns 0 at the end
 * and on failure. */
static int next_item(struct parser *p, char open, size_t *seen) {
    char close = open == '[' ? ']' : '}';
    if (p->error)
        return 0;
    if (*seen == 0 && !take(p, open))
        return fail(p, open == '[' ? "expected an array" : "expected an object");
    if (take(p, close))
        return 0;
    if ((*seen)++ > 0 && !take(p, ','))
        return fail(p, "expected a comma");
    return 1;
}

static int next_key(struct parser *p, size_t *seen, const char **key) {
    return next_item(p, '{', seen) && take_string(p, key) &&
           (take(p, ':') || fail(p, "expected a colon"));
}

static int skip_value(struct parser *p, int depth) {
    static const char *const WORDS[] = {"true", "false", "null"};
    const char *ignored;
    size_t seen = 0;
    char first = peek(p);
    if (depth > MAX_DEPTH)
        return fail(p, "values are nested too deeply");
    if (first == '"')
        return take_string(p, &ignored);
    if (first == '[' || first == '{') {
        while (first == '[' ? next_item(p, '[', &seen) : next_key(p, &seen, &ignored))
            skip_value(p, depth + 1);
        return !p->error;
    }
    if (first == '-' || (first >= '0' && first <= '9')) {
        p->at += strspn(p->at, "0123456789+-.eE");
        return 1;
    }
    for (size_t i = 0; i < COUNT(WORDS); i++)
        if (strncmp(p->at, WORDS[i], strlen(WORDS[i])) == 0) {
            p->at += strlen(WORDS[i]);
            return 1;
        }
    return fail(p, "expected a value");
}
