using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

class Node
{
    public Node Left, Right;
}

class Handled { }

class Local { }

class Owner { }

class Attached { }

// Objects behind each kind of root, and large graphs with one reference to each object.
static class Roots
{
    static Node s_nodes;
    static Owner Current { get; set; }
    static WeakReference s_weak;
    static readonly ConditionalWeakTable<Owner, Attached> s_attached = new();

    public static void Each()
    {
        var handled = new Handled();
        GCHandle.Alloc(handled);
        s_weak = new WeakReference(handled);
        s_attached.Add(Current = new Owner(), new Attached());
        using var ready = new SemaphoreSlim(0);
        new Thread(() =>
        {
            var local = new Local();
            ready.Release();
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(local);
        }) { IsBackground = true }.Start();
        ready.Wait();
    }

    static Node Grow(int count) =>
        count == 0 ? null : new Node { Left = Grow(count / 2), Right = Grow((count - 1) / 2) };

    public static void Tree(int count) => s_nodes = Grow(count);

    public static void List(int count)
    {
        for (int i = 0; i < count; i++)
            s_nodes = new Node { Left = s_nodes };
    }
}
