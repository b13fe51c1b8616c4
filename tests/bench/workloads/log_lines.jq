# Makes log lines, splits them into objects and totals them by path.
[range(50000) | "GET /item/\(. % 700) \(200 + . % 3 * 100) \(. * 31 % 5000)"]
| map(split(" ") | {path: .[1], status: .[2], bytes: (.[3] | tonumber)})
| reduce .[] as $line ({}; .[$line.path][$line.status] += $line.bytes)
| to_entries | sort_by(.value["200"]) | length
