// Capturing what is written to stderr.
#pragma once

#include <cstdio>
#include <string>

#include <unistd.h>

namespace support {

/// What `work` writes to stderr.
template <class Work>
std::string errors_of(const Work& work) {
    std::FILE* errors = std::tmpfile();
    const int original = dup(STDERR_FILENO);
    dup2(fileno(errors), STDERR_FILENO);
    work();
    dup2(original, STDERR_FILENO);
    close(original);
    std::string text(4096, '\0');
    std::rewind(errors);
    text.resize(std::fread(text.data(), 1, text.size(), errors));
    std::fclose(errors);
    return text;
}

} // namespace support
