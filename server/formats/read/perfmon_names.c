#include "server/formats/read/perfmon_names.h"

#include <strings.h>

#include "base/buffer.h"

// English comes first. Translations differ between releases of Windows, so some have several.

static const char *const object_names[] = {
    // These only help to tell the code page.
    [OBJECT_OTHER] =
        "Disco físico|Disco lógico|Physikalischer Datenträger|Système|Процессор|"
        "Сведения о процессоре|Физический диск|Логический диск|Система|Сетевой интерфейс|"
        "Fyzický disk|",
    [OBJECT_PROCESS] = "Process|Process V2|Prozess|Processus|Proceso|Processo|Proces|Процесс|",
    [OBJECT_CLR] = (".NET CLR Memory|.NET CLR-Speicher|Mémoire CLR .NET|Memoria de .NET CLR|"
                    "Memória do .NET CLR|Memoria CLR .NET|Память CLR .NET|"),
    [OBJECT_MEMORY] =
        "Memory|Arbeitsspeicher|Speicher|Mémoire|Memoria|Memória|Pamięć|Paměť|Память|",
};

static const char paged_pool[] =
    "Pool Paged Bytes|Auslagerungsseiten (Bytes)|Octets de réserve paginée|"
    "Bytes de bloque paginado|Bytes de pool paginável|"
    "Байт в выгружаемом страничном пуле|";
static const char nonpaged_pool[] =
    "Pool Nonpaged Bytes|Nicht-Auslagerungsseiten (Bytes)|"
    "Octets de réserve non paginée|Bytes de bloque no paginado|"
    "Bytes de pool não paginável|Байт в невыгружаемом страничном пуле|";
static const char page_faults[] =
    "Page Faults/sec|Seitenfehler/s|Défauts de page/s|Errores de página/s|"
    "Falhas de páginas/s|Errori di pagina/sec|Ошибок страницы/с|";

static const struct meaning meanings[] = {
    {OBJECT_PROCESS, LH_COUNTER_PRIVATE,
     .names = "Private Bytes|Octets privés|Bytes privados|Bytes particulares|Byte privati|"
              "Байт исключительного пользования|"},
    {OBJECT_PROCESS, LH_COUNTER_VIRTUAL,
     .names = "Virtual Bytes|Virtuelle Größe|Virtuelle Bytes|Taille virtuelle|Octets virtuels|"
              "Bytes virtuales|Bytes virtuais|Byte virtuali|Байт виртуальной памяти|"},
    {OBJECT_PROCESS, LH_COUNTER_RESIDENT,
     .names = "Working Set|Arbeitsseiten|Plage de travail|Jeu de travail|Espacio de trabajo|"
              "Conjunto de trabajo|Conjunto de trabalho|Рабочий набор|Рабочее множество|"},
    {OBJECT_PROCESS, LH_COUNTER_PEAK,
     .names = "Working Set Peak|Arbeitsseiten (max.)|Рабочий набор (пик)|"},
    {OBJECT_PROCESS, LH_COUNTER_OPEN_FILES,
     .names = "Handle Count|Handleanzahl|Nombre de handles|Recuento de identificadores|"
              "Contagem de identificadores|Conteggio degli handle|Счетчик дескрипторов|"},
    {OBJECT_PROCESS, LH_COUNTER_THREADS,
     .names = "Thread Count|Threadanzahl|Nombre de threads|Número de subprocesos|"
              "Contagem de threads|Conteggio dei thread|Счетчик потоков|"},
    {OBJECT_PROCESS, LH_COUNTER_PAGED_POOL, .names = paged_pool},
    {OBJECT_PROCESS, LH_COUNTER_NONPAGED_POOL, .names = nonpaged_pool},
    {OBJECT_PROCESS, LH_COUNTER_FAULTS, .names = page_faults, .role = ROLE_RATE},
    {OBJECT_PROCESS, LH_COUNTER_OTHER,
     .names = "ID Process|Process ID|Prozesskennung|ID de processus|ID du processus|"
              "Id. de proceso|Processo de identificação|ID processo|Идентификатор процесса|",
     .role = ROLE_PID, .ours = "pid"},
    {OBJECT_PROCESS, LH_COUNTER_OTHER,
     .names = "Elapsed Time|Verstrichene Zeit|Temps écoulé|Tiempo transcurrido|Tempo decorrido|"
              "Tempo trascorso|Прошло времени (сек)|",
     .role = ROLE_AGE, .ours = "elapsed"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_AT_GC,
     .names = "# Bytes in all Heaps|Anzahl der Bytes in den Heaps|"
              "Nombre d'octets dans tous les tas|Nº de bytes en todos los montones|"
              "Número de bytes en todos los montones|Nº de bytes em todos os heaps|"
              "Байт во всех кучах|"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_GEN0, .names = "Gen 0 heap size|Heapgröße der Generation 0|"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_GEN1, .names = "Gen 1 heap size|Heapgröße der Generation 1|"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_GEN2, .names = "Gen 2 heap size|Heapgröße der Generation 2|"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_LARGE, .names = "Large Object Heap size|Objektheapgröße|"},
    {OBJECT_CLR, LH_COUNTER_MANAGED_COMMITTED,
     .names = "# Total committed Bytes|Festgelegte Bytes insgesamt|"},
    {OBJECT_CLR, LH_COUNTER_GEN0_COLLECTIONS,
     .names = "# Gen 0 Collections|Sammlungsanzahl der Generation 0|"
              "Auflistungsanzahl der Generation 0|"},
    {OBJECT_CLR, LH_COUNTER_GEN1_COLLECTIONS,
     .names = "# Gen 1 Collections|Sammlungsanzahl der Generation 1|"
              "Auflistungsanzahl der Generation 1|"},
    {OBJECT_CLR, LH_COUNTER_GEN2_COLLECTIONS,
     .names = "# Gen 2 Collections|Sammlungsanzahl der Generation 2|"
              "Auflistungsanzahl der Generation 2|"},
    {OBJECT_CLR, LH_COUNTER_OTHER,
     .names = "Process ID|Prozess-ID|ID de processus|Id. de proceso|Идентификатор процесса|",
     .role = ROLE_PID, .ours = "managed_pid"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_AVAILABLE,
     .names = "Available Bytes|Verfügbare Bytes|Octets disponibles|Bytes disponibles|"
              "Bytes disponíveis|Byte disponibili|Доступно байт|"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_AVAILABLE,
     .names = "Available KBytes|Verfügbare KB|Kilo-octets disponibles|Kbytes disponibles|"
              "KBytes disponíveis|KByte disponibili|Доступно КБ|",
     .shift = 10, .ours = "available_kbytes"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_AVAILABLE,
     .names = "Available MBytes|Verfügbare MB|Mégaoctets disponibles|Mbytes disponibles|"
              "MBytes disponíveis|MByte disponibili|Доступно МБ|",
     .shift = 20, .ours = "available_mbytes"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_COMMITTED,
     .names = "Committed Bytes|Zugesicherte Bytes|Octets validés|Octets dédiés|"
              "Bytes confirmados|Byte vincolati|Байт выделенной виртуальной памяти|"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_COMMIT_LIMIT,
     .names = "Commit Limit|Zusagegrenze|Limite de mémoire dédiée|Límite de confirmación|"
              "Limite de confirmação|Предел выделенной виртуальной памяти|"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_CACHE,
     .names = "Cache Bytes|Cachebytes|Octets du cache|Bytes de caché|Байт кэш-памяти|"},
    {OBJECT_MEMORY, LH_COUNTER_NODE_PAGED_POOL, .names = paged_pool},
    {OBJECT_MEMORY, LH_COUNTER_NODE_NONPAGED_POOL, .names = nonpaged_pool},
    {OBJECT_MEMORY, LH_COUNTER_NODE_FAULTS, .names = page_faults, .role = ROLE_RATE},
    {OBJECT_MEMORY, LH_COUNTER_NODE_MAJOR_FAULTS,
     .names = "Page Reads/sec|Seitenlesevorgänge/s|Lectures de pages/s|Lecturas de página/s|",
     .role = ROLE_RATE},
};

static bool is_among(const char *name, const char *names)
{
    size_t len = strlen(name);
    for (const char *end; (end = strchr(names, '|')); names = end + 1)
        if ((size_t)(end - names) == len && strncasecmp(names, name, len) == 0)
            return true;
    return false;
}

enum perfmon_object perfmon_object_named(const char *name)
{
    for (size_t i = 0; i < LH_COUNT(object_names); i++)
        if (is_among(name, object_names[i]))
            return (enum perfmon_object)i;
    return OBJECT_OTHER;
}

const struct meaning *perfmon_meaning(enum perfmon_object object, const char *name)
{
    for (size_t i = 0; i < LH_COUNT(meanings); i++)
        if (meanings[i].object == object && is_among(name, meanings[i].names))
            return &meanings[i];
    return NULL;
}

static const char *our_name(const struct meaning *meaning)
{
    return meaning->ours ? meaning->ours : lh_counter_name(meaning->counter);
}

struct lh_error *perfmon_meaning_of_ours(const char *ours, const struct meaning **meaning)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer choices = {0};
    for (*meaning = meanings; *meaning < meanings + LH_COUNT(meanings); ++*meaning) {
        if (strcmp(our_name(*meaning), ours) == 0)
            return NULL;
        lh_buffer_printf(&choices, "%s%s", choices.len ? ", " : "", our_name(*meaning));
    }
    return lh_error_new(LH_USAGE, "--counter takes NAME=HEADING, where NAME is one of %s",
                        lh_buffer_text(&choices));
}

bool perfmon_knows_name(const char *name)
{
    bool knows = false;
    for (size_t i = 0; !knows && i < LH_COUNT(object_names); i++)
        knows = is_among(name, object_names[i]) || perfmon_meaning((enum perfmon_object)i, name);
    return knows;
}
