#error "pmc must not depend on the build machine's kernel headers"
