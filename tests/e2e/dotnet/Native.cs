using System.Runtime.InteropServices;

namespace Shop;

// Blocks of malloc that are never freed.
static unsafe class Native
{
    public static void Leak(int count, int bytes)
    {
        for (int i = 0; i < count; i++)
            NativeMemory.Fill(NativeMemory.Alloc((nuint)bytes), (nuint)bytes, 1);
    }
}
