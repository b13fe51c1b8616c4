#include "tests/server/symbols/marked_subject.h"

#include <cstddef>
#include <cstring>

namespace shop
{

template <typename Item> struct Cart {
    __attribute__((always_inline)) void add(const Item &, std::size_t)
    {
        MARK("member");
    }
};

APART int checkout(Cart<long> &cart)
{
    cart.add(1, 2);
    return 0;
}

namespace
{

struct Till {
    __attribute__((always_inline)) void ring(const char *const, std::size_t, void (*)(int)) const
    {
        MARK("internal");
    }
};

} // namespace

template <typename Amount> APART Amount refund(Amount amount)
{
    Till().ring("", 0, nullptr);
    return amount;
}

struct Receipt {
    virtual ~Receipt() = default;
};

} // namespace shop

int main(int argc, char **)
{
    shop::Receipt receipt;
    const void *vtable;
    std::memcpy(&vtable, static_cast<void *>(&receipt), sizeof vtable);
    mark_data("vtable", vtable);
    shop::Cart<long> cart;
    return shop::checkout(cart) + shop::refund(argc - 1);
}
