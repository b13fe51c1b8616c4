lh_test(input LIBRARIES test_formats)
lh_test(folded LIBRARIES test_formats)
lh_test(timeline LIBRARIES lh_formats)
lh_test(snapshot_lines LIBRARIES test_formats)
