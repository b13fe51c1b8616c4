using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Shop;

// Keeps types whose names are hard to match, and makes garbage of a type that also leaks.
static class Orders
{
    class Line<T>
    {
        public T Item;
    }

    static readonly List<object> s_kept = new();

    public static void Place(int count)
    {
        Cache.Add(1, 2_000_000);
        AddLines(count);
        Grow();
        Log();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AddLines(int count)
    {
        for (int i = 0; i < count; i++)
            s_kept.Add(new Line<KeyValuePair<string, decimal>> { Item = new("tea", i) });
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Grow()
    {
        var lines = new Line<int>[1];
        Array.Resize(ref lines, 50_000);
        s_kept.Add(lines);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Log() => GC.KeepAlive(new byte[200_000]);
}
