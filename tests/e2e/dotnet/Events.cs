using System;
using System.Runtime.CompilerServices;

namespace Shop;

class Subscriber
{
    long _heard, _first, _last;

    public void OnPriceChanged(long price)
    {
        if (_heard++ == 0)
            _first = price;
        _last = price;
    }
}

// Small objects that subscribe to a static event, and never unsubscribe.
static class Events
{
    static event Action<long> PriceChanged;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Subscribe(int count)
    {
        for (int i = 0; i < count; i++)
            PriceChanged += new Subscriber().OnPriceChanged;
    }

    public static void Publish(int price) => PriceChanged?.Invoke(price);
}
