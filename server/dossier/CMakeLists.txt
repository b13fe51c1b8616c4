add_library(lh_dossier dossier.c html.c modules.c plain.c)
target_link_libraries(lh_dossier PUBLIC lh_analysis PRIVATE lh_export lh_page OpenSSL::Crypto)
