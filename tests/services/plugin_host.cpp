// Loads a plugin that holds pmc. With a second argument, it first opens data as descriptor 2.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

int main(int count, char** arguments) {
    if (count > 2) {
        close(STDERR_FILENO);
        if (creat("data", 0600) != STDERR_FILENO || write(STDERR_FILENO, "DATA", 4) != 4) return 1;
    }
    return dlopen(arguments[1], RTLD_NOW) == nullptr ? 1 : 0;
}
