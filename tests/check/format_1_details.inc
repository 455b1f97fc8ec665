// A baseline's details as format 1 wrote them. Every later release must read them: never edit this.
R"details(# pmc writes this file to explain failures of the baseline beside it. Commit both.
pmc-baseline 1
# cpu avx2 glibc-2.36
# 1200 lexer<...>::scan()
# 300 main::{lambda()#1}::operator()() const
orders | steady-instructions | x86_64 gcc-12 optimised stepped | 1500
)details"
