// Stands for a module with pmc's first release, which others know by this note alone.
asm(".pushsection .bss; .balign 8; older_runtime: .zero 8; .popsection\n"
    ".pushsection .note.pmc, \"a\", %note; .balign 4\n"
    ".long 4, 4, 1; .asciz \"pmc\"; .long older_runtime - .\n"
    ".popsection");
