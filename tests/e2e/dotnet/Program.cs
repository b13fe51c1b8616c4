// Obeys lines such as "Cache.Fill" or "Events.Subscribe 1000": a public static method of a class
// of this namespace, and its numbers. It answers each with a line that has the method's result.
using System;
using System.Diagnostics.Tracing;
using System.Linq;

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

    // 1 while its allocations are traced. A heap graph asks for the same events, and more.
    public static int IsRecorded()
    {
        const EventKeywords collector = (EventKeywords)0x1, graph = (EventKeywords)0x100000;
        var runtime = EventSource.GetSources().Single(s => s.Name == "Microsoft-Windows-DotNETRuntime");
        return Convert.ToInt32(runtime.IsEnabled(EventLevel.Verbose, collector) &&
                               !runtime.IsEnabled(EventLevel.Verbose, graph));
    }
}
