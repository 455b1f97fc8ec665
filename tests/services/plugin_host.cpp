// Loads a plugin that holds pmc. With a second argument, it first opens data as descriptor 2.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

int main(int count, char** arguments) {
    if (count > 2) {
        close(STDERR_FILENO);
        const int data = open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (data != STDERR_FILENO || write(STDERR_FILENO, "DATA", 4) != 4) return 1;
    }
    return dlopen(arguments[1], RTLD_NOW) == nullptr ? 1 : 0;
}
