// A baseline as format 1 wrote it. Every later release must read it: never edit this text.
R"baseline(# Costs of the parser.
pmc-baseline 1
\x23a\x7cb\x3bc\x5c\x0a\x20 | page-faults | x86_64 clang-14 unoptimised asan counted label=big runner | 0
scopes of server;main;parse | task-clock | aarch64 gcc-12 small ndebug counted cpu=implementer 0x41 part 0xd0c | 1520.25
scopes;main;parse | instructions | aarch64 gcc-12 optimised counted | 900.333333
# Dominated by comparisons.
sort/1000 | instructions | x86_64 gcc-12 optimised stepped | 20370
)baseline"
