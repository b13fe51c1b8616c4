lh_test(line_reader LIBRARIES lh_formats)
lh_test(snapshot_lines LIBRARIES lh_formats)
