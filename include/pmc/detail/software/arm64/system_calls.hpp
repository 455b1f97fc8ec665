// The code outside the cache through which a translated thread calls the kernel, and leaves.
//
// Each entry expects a spill_record that is filled in. The unwind data presents that as a frame
// which the program's code has called, so a thread that is cancelled while it waits unwinds as
// usual.
#pragma once

#include <pmc/detail/software/arm64/machine.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && PMC_DETAIL_ARM64()
/// Makes a system call, and takes the way back.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_system_call();

/// The same for a thread that has a thread_link. While the thread waits, it needs nothing of its
/// translator. It keeps its way back in the link, where the check may put `resume` instead.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_linked_call();

/// Goes on at the program's next address, and tells the link if there is one. A far jump needs a
/// register, and the program may be using them all. So this builds the frame of a signal handler
/// (see asm/sigcontext.h) and returns from that.
extern "C" PMC_DETAIL_HIDDEN void pmc_v3_leave();

__asm__(R"(
.ifndef pmc_v3_system_call
.pushsection .text.pmc_v3_system_call, "axG", @progbits, pmc_v3_system_call, comdat
.irp name, system_call, linked_call, linked_wait, linked_resume, leave
    .weak pmc_v3_\name
    .hidden pmc_v3_\name
.endr
.type pmc_v3_system_call, @function
.balign 4
pmc_v3_system_call:
    .cfi_startproc
    .cfi_return_column 17
    .cfi_def_cfa_offset 128
    .cfi_offset 17, -112
    svc #0
    ldr x17, [sp, #40]
    br x17

pmc_v3_linked_call:
    ldp x16, x17, [sp, #32]
    stp x0, x1, [sp, #48]
    stlr x17, [x16]
pmc_v3_linked_wait:
    svc #0
1:  ldaxr x17, [x16]            // exchanges the way back for in_translation
    stlxr w1, xzr, [x16]
    cbnz w1, 1b
    ldr x1, [sp, #56]
    ret x17

pmc_v3_linked_resume:
    add x16, x16, #8            // frees the link
    stlr wzr, [x16]
    str xzr, [sp, #32]

pmc_v3_leave:
    mov x16, sp
    .cfi_def_cfa_register 16
    ldr x17, [x16, #24]
    tbz x17, #22, 1f
    .inst 0x043f541f            // addvl sp, sp, #-32
    .inst 0x043f57bf            // addvl sp, sp, #-3
1:  sub sp, sp, #4096
    sub sp, sp, #608

    add x17, sp, #312           // the general registers
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29,30
    str x\n, [x17, #8 * \n]
.endr
    ldp x0, x1, [x16]
    stp x0, x1, [x17, #128]
    add x0, x16, #128
    ldp x1, x9, [x16, #16]
    stp x0, x1, [x17, #248]
    mrs x0, nzcv
    tbz x9, #28, 1f
    mrs x1, s3_3_c4_c2_6        // ssbs
    orr x0, x0, x1
1:  tbz x9, #24, 1f
    mrs x1, s3_3_c4_c2_5        // dit
    orr x0, x0, x1
1:  str x0, [x17, #264]

    add x17, sp, #592           // fpsimd_context
    mov w0, #0x8001
    movk w0, #0x4650, lsl #16
    mov w1, #528
    stp w0, w1, [x17]
    mrs x0, fpsr
    mrs x1, fpcr
    stp w0, w1, [x17, #8]
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\n, [x17, #16 + 16 * \n]
.endr
    add x17, x17, #528
    tbz x9, #22, 1f

    .inst 0x04bf5022            // rdvl x2, #1
    mov x3, #35
    mul x3, x3, x2
    add x3, x3, #16             // the size of an sve_context, with room for 35 vectors
    mov w0, #0x5401             // extra_context, since long vectors do not fit the usual frame
    movk w0, #0x4558, lsl #16
    mov w1, #32
    stp w0, w1, [x17]
    add x4, x17, #48
    add x5, x3, #16
    stp x4, x5, [x17, #8]
    stp xzr, xzr, [x17, #24]
    mov w0, #0x4501
    movk w0, #0x5356, lsl #16
    stp w0, w3, [x4]
    str x2, [x4, #8]
    add x0, x4, #16
    add x1, x0, x2, lsl #5
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    .inst 0xe5804000 + (\n / 8) * 0x10000 + (\n & 7) * 0x400 + \n // str zn, [x0, #n, mul vl]
.endr
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    .inst 0xe5800020 + (\n / 8) * 0x10000 + (\n & 7) * 0x400 + \n // str pn, [x1, #n, mul vl]
.endr
    .inst 0x2519f000            // rdffr p0.b
    .inst 0xe5820020            // str p0, [x1, #16, mul vl]
    add x17, x4, x3
1:  str xzr, [x17]              // ends the list

    mov x0, #-1                 // no check may find the thread here, so rt_sigprocmask blocks all
    str x0, [sp]
    mov x0, #2
    mov x1, sp
    add x2, sp, #168
    mov x3, #8
    mov x8, #135
    svc #0
    mov x0, #0                  // sigaltstack
    add x1, sp, #144
    mov x8, #132
    svc #0
    ldr x0, [x16, #32]
    cbz x0, 1f
    mov x1, #1                  // has_left
    stlr x1, [x0]
1:  mov x8, #139                // rt_sigreturn
    svc #0
    .cfi_endproc
.size pmc_v3_system_call, . - pmc_v3_system_call
.popsection
.endif)");
#endif
