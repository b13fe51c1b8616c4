using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Shop;

// Large arrays in a static cache.
static class Cache
{
    static readonly Dictionary<int, byte[]> s_entries = new();

    public static int Fill() => Add(5, 20_000_000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Add(int count, int bytes)
    {
        for (int i = 0; i < count; i++)
        {
            var entry = new byte[bytes];
            Array.Fill(entry, (byte)1); // so that its pages are in memory
            s_entries.Add(s_entries.Count, entry);
        }
        return s_entries.Count;
    }

    public static void Clear()
    {
        s_entries.Clear();
        GC.Collect();
    }
}
