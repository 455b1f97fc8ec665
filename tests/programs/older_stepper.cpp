// Stands for a module with the first release's stepper, which others know by these instructions.
asm(".pushsection .text\n"
    "push %r11; call *%r11; pop %r11; int3; ret; .fill 7, 1, 0xcc\n"
    ".popsection");
