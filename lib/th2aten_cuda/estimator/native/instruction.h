// One instruction of an H100's machine code (SASS), as estimator/decode.py hands it over.
// Uniform instructions and registers are the ordinary ones here, with the same value in each lane.
#pragma once
#include "trace.h"

// Python reads both lists from this file. Any other opcode gives a value that is in doubt, or ends
// the estimate if it reaches memory.
#define OPCODES(_) \
  _(UNKNOWN) _(NOP) _(MOV) _(SEL) _(IADD3) _(IMAD) _(LEA) _(LOP3) _(PLOP3) _(SHF) _(PRMT) _(ISETP) _(IMNMX) \
  _(VIADDMNMX) _(IABS) _(POPC) _(FLO) _(BREV) _(BMSK) _(SGXT) _(IDP) _(VABSDIFF) _(P2R) _(R2P) _(R2UR) _(S2R) \
  _(FADD) _(FMUL) _(FFMA) _(FSEL) _(FMNMX) _(FSETP) _(FSET) _(FCHK) _(MUFU) _(DADD) _(DMUL) _(DFMA) _(DSETP) \
  _(HADD2) _(HMUL2) _(HFMA2) _(HMNMX2) _(HSETP2) _(HSET2) _(F2FP) _(CONVERT) _(HMMA) _(MOVM) \
  _(SHFL) _(VOTE) _(MATCH) _(REDUX) _(LDC) _(LD) _(ST) _(LDSM) _(LDGSTS) _(ATOM) _(RED) _(QSPC) _(B2R) \
  _(BRA) _(BRX) _(CALL) _(RET) _(EXIT) _(BSSY) _(BSYNC) _(BREAK) _(WARPSYNC) _(BAR) _(YIELD)
#define MODIFIERS(_) \
  _(X) _(HI) _(WIDE) _(U32) _(S32) _(S64) _(U64) _(SX32) _(L) _(W) _(EX) _(AND) _(OR) _(XOR) _(SH) _(SAT) _(RELU) \
  _(RM) _(RP) _(RZ) _(TRUNC) _(FLOOR) _(CEIL) _(BF) _(F32) _(BF16) _(TF32) _(MT88) _(FTZ) _(NAN) _(MIN) _(MAX) \
  _(RCP) _(RSQ) _(SQRT) _(EX2) _(LG2) _(SIN) _(COS) _(TANH) _(RCP64H) _(RSQ64H) _(UP) _(DOWN) _(BFLY) _(ALL) _(EQ) \
  _(INC) _(DEC) _(EXCH) _(CAS) _(CAST) _(POPC) _(STRONG) _(S) _(G) _(DIV) _(CONV) _(ABS) _(RED) _(EXCLUSIVE) _(ZFILL)

#define OPCODE(name) name,
#define MODIFIER(name) MOD_##name,
enum Opcode { OPCODES(OPCODE) };
enum Modifier { MODIFIERS(MODIFIER) };
#define HAS(name) bool(op.modifiers >> MOD_##name & 1)

// Registers are R0 to RZ, then UR0 to URZ, then B0 to B15. Predicates are P0 to PT, then UP0 to UPT.
static const int RZ = 255, URZ = 319, REGISTERS = 336, PT = 7, UPT = 15, NOT_P = 16;

enum OperandKind { ABSENT, REGISTER, IMMEDIATE, CONSTANT, ADDRESS };
enum OperandFlag { NEGATED = 1, ABSOLUTE = 2, INVERTED = 4, PAIR = 8 };
enum Type { U8, S8, U16, S16, U32, S32, U64, S64, F16, BF16, F32, F64, F16_PAIR, BF16_PAIR };
enum Comparison { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

struct Operand {
  int kind, flags;
  int number, other;  // a register; a second one in an address, or a constant's bank
  int halves[2];      // which half or byte of it gives the low result, and the high one
  i64 value;          // or an offset, or the instruction that a label names
};

struct Instruction {
  u64 modifiers;
  int opcode, uniform, guard;
  int space, width, shape;  // of an access; the depth of a product, or the power of two that scales FMUL
  int comparison, to, from;
  int outputs, predicates[5];  // in the order written; the first `outputs` come before the second operand
  Operand operands[5];         // all but the predicates
  int waits;
  int loop, last;     // if it heads a loop: 1 + its number, and its last instruction
  int test, low_test; // if a loop's end depends on this comparison: 1 + its number; and that of its low half
};

struct Test { int loop; };  // that it ends, or -1 for a low half
