// Finds the known functions by their names, in whichever modules define them.
#pragma once

#include <pmc/detail/software/cpu.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <cstdlib>

PMC_DETAIL_BEGIN

struct function_family {
    function_kind kind;
    const char* arguments;
    const char* names;
};

// clang-format off
inline constexpr function_family unsteady_functions[] = {
    {function_kind::runs_once_for_flag, "", "pthread_once"},
    // libstdc++ sets up its classic locale, and a ctype's tables, without any guard.
    {function_kind::runs_once, "", "_ZNSt6locale13_S_initializeEv _ZNSt6locale5_ImplC1Em "
                                   "_ZNKSt5ctypeIcE13_M_widen_initEv "
                                   "_ZNKSt5ctypeIcE14_M_narrow_initEv"},
    // Before glibc 2.35, the unwinder's first search in each module fills a cache.
    {function_kind::ignored, "", "_Unwind_Find_FDE"},
    // Only the first threads need new stacks, and joining one may or may not have to wait.
    {function_kind::ignored, "", "pthread_create pthread_join pthread_detach"},
    // Whether a future has to wait, or to wake another thread, depends on timing.
    {function_kind::ignored, "", "_ZNSt28__atomic_futex_unsigned_base19_M_futex_notify_allEPj "
                                 "_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6"
                                 "chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE"},
    {function_kind::synchronises, "", "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock "
                                      "pthread_mutex_timedlock pthread_mutex_clocklock "
                                      "pthread_rwlock_rdlock pthread_rwlock_wrlock "
                                      "pthread_rwlock_unlock pthread_cond_wait pthread_cond_timedwait "
                                      "pthread_cond_clockwait pthread_cond_signal "
                                      "pthread_cond_broadcast pthread_barrier_wait sem_wait sem_post"},
    // Now and then these draw another random number, with a system call.
    {function_kind::ignored, "", "mkstemp mkstemp64 mkstemps mkstemps64 mkostemp mkostemp64 "
                                 "mkostemps mkostemps64 mkdtemp"},
    {function_kind::acquires_guard, "", "__cxa_guard_acquire"},
    {function_kind::releases_guard, "", "__cxa_guard_release __cxa_guard_abort"}};

inline constexpr function_family string_routines[] = {
    {function_kind::copies, "--n", "memcpy memmove mempcpy __memcpy_chk __memmove_chk __mempcpy_chk"},
    {function_kind::fills, "--n", "memset wmemset __memset_chk __wmemset_chk"},
    {function_kind::compares, "--n", "memcmp wmemcmp __memcmpeq"},
    {function_kind::compares_text, "", "strcmp wcscmp"},
    {function_kind::compares_text, "--n", "strncmp wcsncmp"},
    {function_kind::compares_any_case, "", "strcasecmp strcasecmp_l"},
    {function_kind::compares_any_case, "--n", "strncasecmp strncasecmp_l"},
    {function_kind::measures_text, "", "strlen wcslen"},
    {function_kind::measures_text, "-n", "strnlen wcsnlen"},
    {function_kind::measures_text, "-t", "strspn strcspn"},
    {function_kind::finds, "", "strchr strchrnul wcschr rawmemchr"},
    {function_kind::finds, "--n", "memchr wmemchr"},
    {function_kind::finds, "-t", "strpbrk strstr"},
    {function_kind::finds_last, "--n", "memrchr"},
    {function_kind::reads_text, "", "strrchr wcsrchr"},
    {function_kind::copies_text, "", "strcpy stpcpy wcscpy wcpcpy"},
    {function_kind::copies_text, "--n", "strncpy stpncpy wcsncpy wcpncpy"},
    {function_kind::appends_text, "", "strcat wcscat"},
    {function_kind::appends_text, "--n", "strncat wcsncat"}};

/// These have the same name with an allocator's prefix and without.
inline constexpr function_family common_allocator_functions[] = {
    {function_kind::allocates, "n", "malloc valloc pvalloc mallocx"},
    {function_kind::allocates, "-n", "aligned_alloc memalign"},
    {function_kind::allocates, "o-n", "posix_memalign"},
    {function_kind::allocates, "pn", "realloc reallocf rallocx"},
    {function_kind::allocates, "pnn", "reallocarray"},
    {function_kind::allocates, "kn", "xallocx"},
    {function_kind::allocates_zeros, "nn", "calloc"},
    {function_kind::frees, "p", "free cfree free_sized free_aligned_sized dallocx sdallocx"},
    {function_kind::ignored, "", "malloc_usable_size malloc_size malloc_good_size malloc_stats "
                                 "malloc_stats_print nallocx sallocx mallctl mallctlbymib"}};

/// These are mimalloc's and tcmalloc's.
inline constexpr function_family prefixed_allocator_functions[] = {
    {function_kind::allocates, "n", "malloc_small malloc_aligned malloc_aligned_at alloc_new new "
                                    "new_nothrow new_aligned new_aligned_nothrow newarray "
                                    "newarray_nothrow newarray_aligned newarray_aligned_nothrow "
                                    "malloc_skip_new_handler"},
    {function_kind::allocates, "nn", "mallocn new_n alloc_new_n"},
    {function_kind::allocates, "pn", "realloc_aligned realloc_aligned_at rezalloc rezalloc_aligned "
                                     "rezalloc_aligned_at new_realloc"},
    {function_kind::allocates, "pnn", "reallocn new_reallocn recalloc recalloc_aligned "
                                      "recalloc_aligned_at"},
    {function_kind::allocates, "t", "strdup strndup"},
    {function_kind::allocates_zeros, "n", "zalloc zalloc_small zalloc_aligned zalloc_aligned_at"},
    {function_kind::allocates_zeros, "nn", "calloc_aligned calloc_aligned_at"},
    {function_kind::frees, "p", "free_size free_aligned free_size_aligned delete delete_sized "
                                "deletearray deletearray_sized"}};
// clang-format on

inline constexpr function_family ordinary_function{function_kind::ordinary, "", ""};

template <size_t Count>
function_family family_of(std::string_view name, const function_family (&families)[Count]) {
    for (const function_family& family : families)
        for (std::string_view names = family.names; !names.empty();)
            if (take_until(names, ' ') == name) return family;
    return ordinary_function;
}

/// Every form of the global operators new and delete, but for those of placement.
inline function_family family_of_operator(std::string_view name) noexcept {
    const bool is_new = take_prefix(name, "_Znw") || take_prefix(name, "_Zna");
    if (!is_new && !take_prefix(name, "_Zdl") && !take_prefix(name, "_Zda"))
        return ordinary_function;
    for (const char* parameter : {"Pv", "m", "St11align_val_t", "RKSt9nothrow_t"})
        take_prefix(name, parameter);
    if (!name.empty()) return ordinary_function;
    return is_new ? function_family{function_kind::allocates, "n", ""}
                  : function_family{function_kind::frees, "p", ""};
}

/// `name` is what follows the prefix.
inline function_family family_of_prefixed(std::string_view name) {
    if (name == "heap_new") return ordinary_function; // it makes a heap
    const bool takes_heap = take_prefix(name, "heap_");
    function_family found = family_of(name, common_allocator_functions);
    if (found.kind == function_kind::ordinary)
        found = family_of(name, prefixed_allocator_functions);
    if (found.kind != function_kind::ordinary && !takes_heap) return found;
    for (const char* after_heap : {"-n", "-nn", "-pn", "-pnn", "-t"})
        if (std::string_view{after_heap + 1} == found.arguments)
            return {found.kind, after_heap, ""};
    for (const char* sign : {"alloc", "dup", "realpath"})
        if (name.find(sign) != std::string_view::npos)
            return {function_kind::unknown_allocator, "", ""};
    return ordinary_function;
}

class module_search {
public:
    explicit module_search(const code_module& module)
        : table_(read_module_symbols(module)), bias_(module.bias.value_or(0)),
          was_read_(table_.address_of_offset(module.file_offset).has_value()) {
        for (const char* prefix : {"je_", "tc_", "mi_", "sn_", "rp", "scalable_"})
            if (defines(concat({prefix, "malloc"}))) prefix_ = prefix;
    }

    [[nodiscard]] bool was_read() const noexcept { return was_read_; }
    [[nodiscard]] bool is_c_library() const noexcept { return is_c_library_; }

    /// A program exports its own malloc for the libraries, but not the other ways into it.
    [[nodiscard]] bool hides_allocator() const noexcept {
        return has_malloc_ && table_.has_only_exports();
    }

    void add_to(hidden_vector<known_function>& found) const {
        const auto add = [&](const function_symbol& symbol, u64 start, function_family family) {
            const std::string_view name = table_.name_of(symbol);
            const bool is_wide = name[name.find_first_not_of('_')] == 'w';
            const bool is_routine = family.kind >= function_kind::copies;
            found.push_back({start, symbol.size, family.arguments, family.kind,
                             static_cast<u8>(is_routine && is_wide ? sizeof(wchar_t) : 1)});
        };
        for (const function_symbol& symbol : table_.functions())
            if (const function_family family = family_of_symbol(symbol);
                family.kind != function_kind::ordinary)
                add(symbol, bias_ + symbol.start, family);
        if (!is_c_library_) return;
        for (const function_symbol& symbol : table_.resolvers())
            if (const function_family family = family_of(table_.name_of(symbol), string_routines);
                family.kind != function_kind::ordinary)
                add(symbol, call_resolver(bias_ + symbol.start), family);
    }

private:
    [[nodiscard]] bool defines(std::string_view name) const noexcept {
        return std::any_of(table_.functions().begin(), table_.functions().end(),
                           [&](const auto& symbol) { return table_.name_of(symbol) == name; });
    }

    [[nodiscard]] function_family family_of_symbol(const function_symbol& symbol) const {
        std::string_view name = table_.name_of(symbol);
        if (name.substr(0, 3) == "_Zn" || name.substr(0, 3) == "_Zd") {
            const function_family found = family_of_operator(name);
            if (has_own_operators_ || found.kind == function_kind::ordinary) return found;
            return {found.kind == function_kind::allocates ? function_kind::forwards
                                                           : function_kind::ordinary,
                    "", ""};
        }
        if (!prefix_.empty() && take_prefix(name, prefix_)) return family_of_prefixed(name);
        function_family found = family_of(name, unsteady_functions);
        if (found.kind == function_kind::ordinary && has_malloc_)
            found = family_of(name, common_allocator_functions);
        if (found.kind == function_kind::ordinary && is_c_library_ && symbol.global)
            found = family_of(name, string_routines);
        return found;
    }

    symbol_table table_;
    u64 bias_;
    bool was_read_;
    std::string_view prefix_; // of an allocator's own names
    bool is_c_library_ = defines("__libc_start_main");
    bool has_malloc_ = defines("malloc");
    // jemalloc and tcmalloc have operators that do not call malloc. Those in a static program with
    // glibc's allocator are the C++ library's or the program's.
    bool has_own_operators_ =
        (has_malloc_ || defines("je_malloc") || defines("tc_malloc")) && !defines("_int_malloc");
};

/// The outcome of searching all modules. It is never freed, as any thread may be using it.
struct function_list {
    hidden_vector<known_function> functions;
    hidden_vector<address_range> images;
    u64 valid_for; // the module_changes() at the search, or 0 if a module could not be read

    [[nodiscard]] bool has_same_as(const function_list& other) const noexcept {
        return std::equal(functions.begin(), functions.end(), other.functions.begin(),
                          other.functions.end(),
                          [](const auto& one, const auto& another) {
                              return one.start == another.start && one.kind == another.kind;
                          }) &&
               std::equal(images.begin(), images.end(), other.images.begin(), other.images.end(),
                          [](const auto& one, const auto& another) {
                              return one.start == another.start && one.size == another.size;
                          });
    }
};

inline function_list search_modules() {
    function_list found{{}, {}, module_changes()};
    hidden_vector<known_function>& functions = found.functions;
    bool has_c_library = false;
    bool has_allocator = false;
    for (const code_module& module : loaded_modules()) {
        const module_search search{module};
        if (module.is_own_program && search.hides_allocator()) return {};
        search.add_to(functions);
        found.images.push_back({module.end, module.data_end - module.end});
        has_c_library = has_c_library || search.is_c_library();
        if (search.was_read()) continue;
        found.valid_for = 0;
        // Without this module's symbols, the C library's malloc would be taken for the one in use.
        if (module.holds(reinterpret_cast<u64>(&std::malloc))) return {};
    }
    // Of the names of one address, one whose arguments are known comes first.
    sort_by(functions, [](const known_function& one, const known_function& other) {
        return one.start != other.start ? one.start < other.start : one.kind < other.kind;
    });
    const auto is_alias = [](const auto& one, const auto& other) {
        return one.start == other.start;
    };
    const auto distinct =
        std::unique(functions.begin(), functions.end(), is_alias) - functions.begin();
    while (functions.size() > static_cast<size_t>(distinct)) functions.pop_back();
    for (const known_function& function : functions)
        has_allocator = has_allocator || function.kind == function_kind::allocates;
    if (!has_c_library || !has_allocator) functions.clear();
    return found;
}

/// Reads symbol tables only when a module has come or gone.
/// It has no guarded static, for which a fork child might wait for ever.
inline known_functions find_known_functions() {
    static function_list* latest = nullptr;
    function_list* list = load_acquire(latest);
    if (list == nullptr || load(list->valid_for) != module_changes()) {
        function_list fresh = search_modules();
        if (fresh.valid_for == 0 && fresh.functions.empty()) return {};
        if (list != nullptr && list->has_same_as(fresh))
            store(list->valid_for, fresh.valid_for);
        else
            store_release(latest, list = new function_list{std::move(fresh)});
    }
    return {list->functions.data(), list->functions.size(), nullptr, 0,
            list->images.data(),    list->images.size()};
}

PMC_DETAIL_END
#endif
