// Obeys lines such as "Cache.Fill" or "Events.Subscribe 1000": a public static method of a class
// of this namespace, and its numbers. It answers each with a line that has the method's result.
using System;

namespace Shop;

static class Program
{
    static void Main()
    {
        Console.WriteLine(Environment.Version.Major);
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' '), name = words[0].Split('.');
            object[] numbers = Array.ConvertAll(words[1..], word => (object)int.Parse(word));
            var method = Type.GetType("Shop." + name[0], throwOnError: true).GetMethod(name[1]);
            Console.WriteLine(method.Invoke(null, numbers) ?? 0);
        }
    }
}

static class Heap
{
    public static long Bytes() => GC.GetTotalMemory(forceFullCollection: false);

    public static int Collections() => GC.CollectionCount(0);

    public static void Collect() => GC.Collect();
}
