// The operations are those of DWARF 5, 2.5.1, that 6.4.2 allows in an unwind table.
#include "agent/probe/expression.h"

#include "agent/probe/cursor.h"

enum { MOST_VALUES = 16, MOST_OPERATIONS = 256, WORD_BITS = 64 };

enum operation {
    ADDR = 0x03,
    DEREF = 0x06,
    CONST1U = 0x08, // then signed and unsigned in turn, for 1, 2, 4 and 8 bytes
    CONST8S = 0x0f,
    CONSTU,
    CONSTS,
    DUP,
    DROP,
    OVER,
    PICK,
    SWAP,
    ROT,
    ABS = 0x19,
    AND,
    DIV,
    MINUS,
    MOD,
    MUL,
    NEG,
    NOT,
    OR,
    PLUS,
    PLUS_UCONST,
    SHL,
    SHR,
    SHRA,
    XOR,
    BRA,
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    SKIP,
    LIT0,
    REG0 = 0x50,
    BREG0 = 0x70,
    REGX = 0x90,
    BREGX = 0x92,
    DEREF_SIZE = 0x94,
    NOP = 0x96,
};

/// Every kind of failure is noted in `in`.
struct evaluation {
    struct lh_bytes code;
    struct cursor in;
    const struct registers *registers;
    struct readable *memory;
    size_t count;
    uint64_t values[MOST_VALUES];
};

static uint64_t fail(struct evaluation *run)
{
    run->in.failed = true;
    return 0;
}

static void push(struct evaluation *run, uint64_t value)
{
    if (run->count == MOST_VALUES)
        fail(run);
    else
        run->values[run->count++] = value;
}

static uint64_t pop(struct evaluation *run)
{
    return run->count ? run->values[--run->count] : fail(run);
}

static uint64_t peek(struct evaluation *run, size_t depth)
{
    return depth < run->count ? run->values[run->count - 1 - depth] : fail(run);
}

/// Moves the top value below the next `depth`.
static void sink(struct evaluation *run, size_t depth)
{
    uint64_t top = peek(run, 0);
    peek(run, depth);
    if (run->in.failed)
        return;
    uint64_t *at = &run->values[run->count - 1];
    for (; depth--; at--)
        at[0] = at[-1];
    *at = top;
}

static uint64_t register_value(struct evaluation *run, uint64_t number)
{
    if (registers_know(run->registers, number))
        return run->registers->values[number];
    uint64_t constant = arch_constant_register(number);
    return constant ? constant : fail(run);
}

static uint64_t load(struct evaluation *run, uintptr_t address, uint64_t bytes)
{
    uintptr_t word, skipped = address % sizeof word;
    if (!bytes || skipped + bytes > sizeof word ||
        !readable_word(run->memory, address - skipped, &word))
        return fail(run);
    return word >> 8 * skipped & UINT64_MAX >> (WORD_BITS - 8 * bytes);
}

static uint64_t read_constant(struct evaluation *run, uint8_t operation)
{
    unsigned bytes = 1U << (operation - CONST1U) / 2, spare_bits = WORD_BITS - 8 * bytes;
    uint64_t value = cursor_fixed(&run->in, bytes);
    return operation % 2 ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static void jump_if(struct evaluation *run, bool is_taken)
{
    int16_t distance = (int16_t)cursor_fixed(&run->in, 2);
    if (!is_taken || run->in.failed)
        return;
    size_t target = run->code.len - run->in.rest.len + (size_t)distance;
    run->in.rest = run->code;
    cursor_take(&run->in, target);
}

static uint64_t combine(struct evaluation *run, uint8_t operation)
{
    uint64_t b = pop(run), a = pop(run);
    switch (operation) {
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case PLUS:
        return a + b;
    case MINUS:
        return a - b;
    case MUL:
        return a * b;
    case DIV:
        if (b == UINT64_MAX) // the processor traps on the least number over -1
            return -a;
        return b ? (uint64_t)((int64_t)a / (int64_t)b) : fail(run);
    case MOD:
        return b ? a % b : fail(run);
    case SHL:
        return b < WORD_BITS ? a << b : 0;
    case SHR:
        return b < WORD_BITS ? a >> b : 0;
    case SHRA:
        return (uint64_t)((int64_t)a >> (b < WORD_BITS ? b : WORD_BITS - 1));
    case EQ:
        return a == b;
    case NE:
        return a != b;
    case GE:
        return (int64_t)a >= (int64_t)b;
    case GT:
        return (int64_t)a > (int64_t)b;
    case LE:
        return (int64_t)a <= (int64_t)b;
    case LT:
        return (int64_t)a < (int64_t)b;
    default:
        return fail(run);
    }
}

/// The value that an operation pushes.
static uint64_t produce(struct evaluation *run, uint8_t operation)
{
    struct cursor *in = &run->in;
    if (operation >= CONST1U && operation <= CONST8S)
        return read_constant(run, operation);
    if (operation >= LIT0 && operation < REG0)
        return operation - LIT0;
    if (operation >= REG0 && operation < BREG0)
        return register_value(run, operation - REG0);
    if ((operation >= BREG0 && operation < REGX) || operation == BREGX) {
        uint64_t number = operation == BREGX ? cursor_unsigned(in) : (uint64_t)operation - BREG0;
        return register_value(run, number) + cursor_signed(in);
    }
    switch (operation) {
    case ADDR:
        return cursor_fixed(in, sizeof(uintptr_t));
    case CONSTU:
    case CONSTS:
        return cursor_leb128(in, operation == CONSTS);
    case REGX:
        return register_value(run, cursor_unsigned(in));
    case DEREF:
        return load(run, pop(run), sizeof(uintptr_t));
    case DEREF_SIZE:
        return load(run, pop(run), cursor_fixed(in, 1));
    case DUP:
    case OVER:
        return peek(run, operation == OVER);
    case PICK:
        return peek(run, cursor_fixed(in, 1));
    case ABS:
        return (int64_t)peek(run, 0) < 0 ? -pop(run) : pop(run);
    case NEG:
        return -pop(run);
    case NOT:
        return ~pop(run);
    case PLUS_UCONST:
        return pop(run) + cursor_unsigned(in);
    default:
        return combine(run, operation);
    }
}

static void execute(struct evaluation *run, uint8_t operation)
{
    if (operation == DROP)
        pop(run);
    else if (operation == SWAP || operation == ROT)
        sink(run, operation == SWAP ? 1 : 2);
    else if (operation == SKIP || operation == BRA)
        jump_if(run, operation == SKIP || pop(run));
    else if (operation != NOP)
        push(run, produce(run, operation));
}

bool expression_evaluate(struct lh_bytes code, const uintptr_t *first,
                         const struct registers *registers, struct readable *memory,
                         uintptr_t *result)
{
    struct evaluation run = {
        .code = code, .in.rest = code, .registers = registers, .memory = memory};
    if (first)
        push(&run, *first);
    for (int left = MOST_OPERATIONS; run.in.rest.len && !run.in.failed; left--) {
        if (!left)
            return false;
        execute(&run, (uint8_t)cursor_fixed(&run.in, 1));
    }
    *result = pop(&run);
    return !run.in.failed;
}
