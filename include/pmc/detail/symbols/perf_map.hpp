// The names of generated code, which JIT compilers write to /tmp/perf-PID.map for perf to read.
#pragma once

#include <pmc/detail/symbols/modules.hpp>

#include <map>

PMC_DETAIL_BEGIN

class perf_map {
public:
    /// Reads the process's file if it has changed. Anyone may write to /tmp, so only a plain file
    /// of the same user counts.
    void catch_up([[maybe_unused]] int process) {
#if PMC_DETAIL_HAS_PERF()
        const errno_guard keep_errno;
        const std::string path = concat({"/tmp/perf-", process, ".map"});
        struct stat status {};
        const bool is_usable = ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                               status.st_uid == ::geteuid();
        const auto size = static_cast<size_t>(status.st_size);
        if (process != process_) functions_.clear();
        if (!is_usable || (process == process_ && size == size_)) return;
        std::string text;
        read_file_start(path.c_str(), size, text);
        // The last line may still be being written.
        add_lines(std::string_view{text}.substr(0, text.rfind('\n') + 1));
        process_ = process;
        size_ = size;
#else
        static_cast<void>(process_);
        static_cast<void>(size_);
#endif
    }

    /// Each has a start and a size in hexadecimal, and a name. Code replaces what lay there before.
    void add_lines(std::string_view lines) {
        while (!lines.empty()) {
            std::string_view line = take_until(lines, '\n');
            u64 start = 0;
            u64 size = 0;
            if (!take_number(line, start) || !take_number(line, size) || size == 0 ||
                start + size < start || trim(line).empty())
                continue;
            auto old = functions_.upper_bound(start);
            while (old != functions_.end() && old->second.first < start + size)
                old = functions_.erase(old);
            functions_[start + size] = {start, std::string{trim(line)}};
        }
    }

    /// Empty if no line covers the address.
    [[nodiscard]] std::string_view name_at(u64 address) const {
        const auto found = functions_.upper_bound(address);
        if (found == functions_.end() || address < found->second.first) return {};
        return found->second.second;
    }

private:
    static bool take_number(std::string_view& line, u64& value) noexcept {
        line = trim(line);
        std::string_view digits = line.substr(0, position_of(line, " \t"));
        line.remove_prefix(digits.size());
        take_prefix(digits, "0x");
        return read_digits(digits, 16, value);
    }

    std::map<u64, std::pair<u64, std::string>> functions_; // the start and the name, by the end
    int process_ = 0;
    size_t size_ = 0;
};

PMC_DETAIL_END
