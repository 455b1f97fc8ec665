// Counts the words in text files on a few threads, and prints what each step cost.
//
//   word_count [FILE]...    without arguments, the text files under the current directory

#include <pmc/pmc.hpp>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>
#include <unordered_map>

namespace {

using word_counts = std::unordered_map<std::string, std::size_t>;

std::vector<std::string> find_files() {
    PMC_FUNCTION();
    namespace fs = std::filesystem;
    std::vector<std::string> files;
    std::error_code error;
    fs::recursive_directory_iterator entry{".", fs::directory_options::skip_permission_denied,
                                           error};
    for (; !error && entry != fs::end(entry) && files.size() < 1000; entry.increment(error))
        for (const char* kind : {".md", ".txt", ".hpp", ".cpp"})
            if (entry->path().extension() == kind) files.push_back(entry->path().string());
    return files;
}

std::string read_file(const std::string& path) {
    PMC_SCOPE("read");
    const std::ifstream file{path};
    if (!file) std::cerr << "cannot read " + path + "\n";
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

std::vector<std::string> split(const std::string& text) {
    PMC_SCOPE("split");
    std::vector<std::string> words{1};
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (std::isalpha(byte) != 0 || byte > 127)
            words.back() += static_cast<char>(std::tolower(byte));
        else if (!words.back().empty())
            words.emplace_back();
    }
    if (words.back().empty()) words.pop_back();
    return words;
}

void count_file(const std::string& path, word_counts& counts) {
    PMC_FUNCTION();
    const std::vector<std::string> words = split(read_file(path));
    PMC_SCOPE("tally");
    for (const std::string& word : words) ++counts[word];
}

void print_commonest(const std::vector<word_counts>& parts) {
    PMC_FUNCTION();
    word_counts all;
    {
        PMC_SCOPE("merge");
        for (const word_counts& part : parts)
            for (const auto& [word, times] : part) all[word] += times;
    }
    std::vector<std::pair<std::string, std::size_t>> ranked{all.begin(), all.end()};
    {
        PMC_SCOPE("sort");
        std::sort(ranked.begin(), ranked.end(),
                  [](const auto& left, const auto& right) { return left.second > right.second; });
    }
    std::cout << ranked.size() << " different words; the commonest:";
    for (std::size_t rank = 0; rank < 5 && rank < ranked.size(); ++rank)
        std::cout << ' ' << ranked[rank].first << " (" << ranked[rank].second << ')';
    std::cout << '\n' << std::endl;
}

} // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> files =
        argc > 1 ? std::vector<std::string>{argv + 1, argv + argc} : find_files();
    std::vector<word_counts> parts(3);
    std::vector<std::thread> workers;
    workers.reserve(parts.size());
    for (std::size_t part = 0; part < parts.size(); ++part)
        workers.emplace_back([&, part] {
            PMC_SCOPE("worker");
            for (std::size_t at = part; at < files.size(); at += parts.size())
                count_file(files[at], parts[part]);
        });
    for (std::thread& worker : workers) worker.join();
    print_commonest(parts);
}
