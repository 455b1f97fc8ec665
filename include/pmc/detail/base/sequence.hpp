// A growing array with std::vector's names. Each std::vector<T> brings some eighty functions
// into every file that includes pmc.hpp, which together took a third of its compile time.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <initializer_list>

PMC_DETAIL_BEGIN
namespace detail {

/// Elements must be default-constructible. Those beyond size() exist, in their default state.
template <class Element>
class sequence {
public:
    PMC_DETAIL_COLD sequence() noexcept = default;
    PMC_DETAIL_COLD explicit sequence(size_t size)
        : elements_(new Element[size]()), size_(size), room_(size) {}
    PMC_DETAIL_COLD sequence(const Element* first, const Element* last)
        : sequence(static_cast<size_t>(last - first)) {
        for (size_t at = 0; at < size_; ++at) elements_[at] = first[at];
    }
    PMC_DETAIL_COLD sequence(std::initializer_list<Element> elements)
        : sequence(elements.begin(), elements.end()) {}
    PMC_DETAIL_COLD sequence(const sequence& other) : sequence(other.begin(), other.end()) {}
    PMC_DETAIL_COLD sequence(sequence&& other) noexcept { swap(other); }
    PMC_DETAIL_COLD ~sequence() { delete[] elements_; }

    PMC_DETAIL_COLD sequence& operator=(sequence other) noexcept {
        swap(other);
        return *this;
    }

    [[nodiscard]] PMC_DETAIL_INLINE size_t size() const noexcept { return size_; }
    [[nodiscard]] PMC_DETAIL_INLINE bool empty() const noexcept { return size_ == 0; }
    PMC_DETAIL_INLINE Element* data() noexcept { return elements_; }
    PMC_DETAIL_INLINE Element* begin() noexcept { return elements_; }
    PMC_DETAIL_INLINE Element* end() noexcept { return elements_ + size_; }
    PMC_DETAIL_INLINE Element& front() noexcept { return *elements_; }
    PMC_DETAIL_INLINE Element& back() noexcept { return elements_[size_ - 1]; }
    PMC_DETAIL_INLINE Element& operator[](size_t at) noexcept { return elements_[at]; }
    PMC_DETAIL_INLINE const Element* data() const noexcept { return elements_; }
    PMC_DETAIL_INLINE const Element* begin() const noexcept { return elements_; }
    PMC_DETAIL_INLINE const Element* end() const noexcept { return elements_ + size_; }
    PMC_DETAIL_INLINE const Element& front() const noexcept { return *elements_; }
    PMC_DETAIL_INLINE const Element& back() const noexcept { return elements_[size_ - 1]; }
    PMC_DETAIL_INLINE const Element& operator[](size_t at) const noexcept { return elements_[at]; }

    PMC_DETAIL_COLD Element& emplace_back() {
        if (size_ == room_) {
            sequence wider(2 * size_ + 1);
            for (size_t at = 0; at < size_; ++at)
                wider.elements_[at] = static_cast<Element&&>(elements_[at]);
            wider.size_ = size_;
            swap(wider);
        }
        return elements_[size_++];
    }

    PMC_DETAIL_COLD void push_back(Element added) {
        emplace_back() = static_cast<Element&&>(added);
    }

    PMC_DETAIL_COLD void pop_back() { elements_[--size_] = Element{}; }

    PMC_DETAIL_COLD void swap(sequence& other) noexcept {
        Element* const elements = elements_;
        const size_t size = size_;
        const size_t room = room_;
        elements_ = other.elements_;
        size_ = other.size_;
        room_ = other.room_;
        other.elements_ = elements;
        other.size_ = size;
        other.room_ = room;
    }

private:
    Element* elements_ = nullptr;
    size_t size_ = 0;
    size_t room_ = 0;
};

} // namespace detail
PMC_DETAIL_END
