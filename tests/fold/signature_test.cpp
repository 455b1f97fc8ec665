// Qualified names, from the signatures that this very compiler gives.
#include <pmc/detail/scopes/thread/site_copy.hpp>

#include <doctest/doctest.h>

#include <map>
#include <string>

namespace shapes {

/// The name of the function that last used NOTE_NAME.
std::string noted;

void note_name(std::string_view signature) {
    noted.assign(signature.size(), '?');
    noted.resize(pmc::detail::write_qualified_name(signature, noted.data()));
}
#define NOTE_NAME() shapes::note_name(__PRETTY_FUNCTION__)

using table = std::map<int, std::pair<const char*, void (*)(int)>>;

struct world {
    world() { NOTE_NAME(); }
    ~world() { NOTE_NAME(); }
    void update(const table&) const& noexcept { NOTE_NAME(); }
    static const char* const* names() { return NOTE_NAME(), nullptr; }
    static table operator_table() { return NOTE_NAME(), table{}; }
    static void (*handler(int))(int) { return NOTE_NAME(), nullptr; }
    void operator()(int) { NOTE_NAME(); }
    void operator[](int) { NOTE_NAME(); }
    bool operator<(const world&) const { return NOTE_NAME(), false; }
    world& operator>>=(int) { return NOTE_NAME(), *this; }
    world* operator->() { return NOTE_NAME(), this; }
    explicit operator bool() const { return NOTE_NAME(), true; }
    explicit operator const char*() const { return NOTE_NAME(), nullptr; }
    void with_lambda() const {
        [](int) mutable { NOTE_NAME(); }(0);
    }
    void with_local_class() const {
        struct local {
            static void run() { NOTE_NAME(); }
        };
        local::run();
    }
};

template <class Value, int Size>
struct box {
    template <class Other>
    static std::pair<Value, Other> pack(Other) {
        return NOTE_NAME(), std::pair<Value, Other>{};
    }
    template <class Other>
    void operator<<(Other) {
        NOTE_NAME();
    }
    static void with_lambdas() {
        [] { [](auto) { NOTE_NAME(); }(0); }();
    }
};

template <class Value>
auto deduced(Value value) -> decltype(value < 1) {
    return NOTE_NAME(), false;
}

template <class Value>
decltype(auto) forwarded(Value) {
    NOTE_NAME();
}

namespace {
void hidden() { NOTE_NAME(); }
} // namespace

} // namespace shapes

namespace signature_test {

#define CHECK_NAME(call, name) CHECK((static_cast<void>(call), shapes::noted) == (name))

TEST_CASE("functions and methods lose their types and keep their classes") {
    { const shapes::world ended; }
    CHECK(shapes::noted == "shapes::world::~world");
    const shapes::world world;
    CHECK(shapes::noted == "shapes::world::world");
    CHECK_NAME(world.update({}), "shapes::world::update");
    CHECK_NAME(shapes::world::names(), "shapes::world::names");
    CHECK_NAME(shapes::world::operator_table(), "shapes::world::operator_table");
    CHECK_NAME(shapes::world::handler(0), "shapes::world::handler");
    CHECK_NAME(shapes::hidden(), "shapes::hidden");
}

TEST_CASE("templates lose their arguments") {
    using box = shapes::box<shapes::table, 3>;
    CHECK_NAME(box::pack('>'), "shapes::box::pack");
    CHECK_NAME(box{} << 1, "shapes::box::operator<<");
    CHECK_NAME(shapes::deduced(1), "shapes::deduced");
    CHECK_NAME(shapes::forwarded([] {}), "shapes::forwarded");
}

TEST_CASE("operators keep their symbols, and conversions their types") {
    shapes::world world;
    CHECK_NAME(world(0), "shapes::world::operator()");
    CHECK_NAME(world[0], "shapes::world::operator[]");
    CHECK_NAME(world.operator<(world), "shapes::world::operator<");
    CHECK_NAME(world >>= 1, "shapes::world::operator>>=");
    CHECK_NAME(world.operator->(), "shapes::world::operator->");
    CHECK_NAME(static_cast<bool>(world), "shapes::world::operator bool");
    static_cast<void>(static_cast<const char*>(world)); // clang++ puts a space before the star
    CHECK(shapes::noted.rfind("shapes::world::operator const char", 0) == 0);
    CHECK(shapes::noted.back() == '*');
}

TEST_CASE("lambdas and local classes are named after the function around them") {
    const shapes::world world;
    CHECK_NAME(world.with_lambda(), "shapes::world::with_lambda::lambda");
    CHECK_NAME(world.with_local_class(), "shapes::world::with_local_class::local::run");
    using box = shapes::box<int, 1>;
    CHECK_NAME(box::with_lambdas(), "shapes::box::with_lambdas::lambda::lambda");
}

} // namespace signature_test
