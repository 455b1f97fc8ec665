R"baseline(pmc-baseline 1
empty | instructions | aarch64 gcc-12 optimised counted | 0
empty | instructions | x86_64 gcc-12 optimised stepped | 0
empty | page-faults | aarch64 gcc-12 optimised counted | 0
empty | page-faults | x86_64 gcc-12 optimised counted | 0
function | instructions | aarch64 gcc-12 optimised counted | 1003
function | instructions | x86_64 gcc-12 optimised stepped | 1002
function | page-faults | aarch64 gcc-12 optimised counted | 0
function | page-faults | x86_64 gcc-12 optimised counted | 0
lambda | instructions | aarch64 gcc-12 optimised counted | 1001
lambda | instructions | x86_64 gcc-12 optimised stepped | 1001
lambda | page-faults | aarch64 gcc-12 optimised counted | 0
lambda | page-faults | x86_64 gcc-12 optimised counted | 0
pointer | instructions | aarch64 gcc-12 optimised counted | 1004
pointer | instructions | x86_64 gcc-12 optimised stepped | 1002
pointer | page-faults | aarch64 gcc-12 optimised counted | 0
pointer | page-faults | x86_64 gcc-12 optimised counted | 0
returns | instructions | aarch64 gcc-12 optimised counted | 5
returns | instructions | x86_64 gcc-12 optimised stepped | 2
returns | page-faults | aarch64 gcc-12 optimised counted | 0
returns | page-faults | x86_64 gcc-12 optimised counted | 0
scopes | instructions | aarch64 gcc-12 optimised counted | 10044
scopes | instructions | x86_64 gcc-12 optimised stepped | 10029
scopes;outer | instructions | aarch64 gcc-12 optimised counted | 10058
scopes;outer | page-faults | aarch64 gcc-12 optimised counted | 10
scopes;outer | page-faults | x86_64 gcc-12 optimised counted | 10
)baseline"
