"""Model-written file tasks that were used during development, with one module per subject.

`GROUPS` defines the subsets and the order of execution. `everyday` has single-step tasks and `chores` has multi-step
tasks. The other groups add misspelled prompts, other languages, follow-ups, large directories and impossible requests.
"""

from benchmarks.tasks.tuned import (
    archives,
    deletions,
    file_questions,
    impossible,
    moves,
    new_documents,
    new_tables,
    table_edits,
    table_questions,
    text_edits,
    text_questions,
)

GROUPS = {
    "everyday": [
        new_documents.create, new_documents.todays_date, text_questions.lookup, moves.rename, deletions.delete_one,
        text_edits.append, text_edits.change_setting, file_questions.count_files, table_questions.column_total,
        table_questions.spreadsheet_export, file_questions.find_mention, moves.gather_photos, deletions.clear_temporary,
        text_questions.arithmetic, new_documents.write_script, text_edits.fix_script, new_documents.sort_names,
        moves.back_up, text_questions.big_log, table_questions.json_field, text_questions.word_document,
        impossible.missing_file, text_questions.just_chat, new_documents.join_files,
    ],
    "chores": [
        moves.tidy_downloads, moves.rename_by_content, new_tables.totals_by_category, text_questions.receipts_total,
        new_documents.mail_merge, deletions.exact_copies, table_questions.who_has_not_paid, new_tables.make_workbook,
        archives.zip_folder, text_edits.new_phone_number, text_questions.long_contract, text_questions.planted_order,
    ],
    "assorted": [
        moves.sloppy_copy, table_questions.sloppy_cheapest, deletions.italian_delete, text_questions.portuguese_lookup,
        text_edits.german_edit, text_edits.follow_up_append, deletions.follow_up_delete, deletions.crowded_delete,
        text_questions.crowded_named, impossible.impossible_print, impossible.impossible_fact, text_edits.unique_lines,
        new_tables.merge_tables, new_tables.sheet_to_csv, archives.unpack, moves.by_year, text_questions.word_count,
        table_questions.count_rows, new_documents.draw_chart, new_documents.text_to_word,
    ],
    "varied": [
        deletions.sloppy_delete, table_questions.sloppy_average, table_questions.german_total, moves.french_rename,
        text_edits.spanish_append, moves.follow_up_rename, table_questions.follow_up_question,
        file_questions.crowded_count, moves.crowded_move, text_questions.crowded_fact, impossible.impossible_mail,
        impossible.impossible_column, new_tables.filter_rows, text_edits.remove_line, moves.prefix_names,
        new_documents.word_letter, new_tables.json_to_table, table_questions.conditional_sum,
        file_questions.which_document, file_questions.largest_file,
    ],
    "wider": [
        table_edits.change_cell, table_edits.add_row, table_edits.drop_row, table_edits.add_column,
        table_edits.sort_table, new_tables.split_table, table_questions.commonest, table_questions.month_sum,
        table_questions.top_group, table_questions.table_lookup, table_questions.across_tables, table_questions.blanks,
        moves.spaces_in_names, moves.change_ending, moves.flatten, moves.by_name, moves.by_content,
        deletions.empty_files, deletions.all_but, new_documents.index_file, new_documents.addresses,
        text_edits.first_line, text_edits.json_setting, text_edits.word_edit, text_questions.what_changed,
        archives.inside_zip, new_documents.join_pdfs, new_tables.documents_to_table, new_documents.follow_up_save,
        new_tables.follow_up_group, impossible.impossible_move, impossible.impossible_booking,
    ],
    "household": [
        text_edits.swap_days, text_questions.plumber_bill, moves.photos_by_year, impossible.unstated_fact,
        table_edits.price_rise, table_questions.silent_guest, new_documents.join_diary, archives.unpack_and_delete,
        text_questions.lease_notice, text_edits.tick_off, deletions.zero_byte_files, text_questions.address_card,
        text_edits.wrong_name, new_documents.song_list, table_questions.meter_usage, moves.spare_copy,
        impossible.pay_bill, text_edits.alphabetical, file_questions.lost_passport, moves.name_the_scans,
        table_edits.pantry_count, archives.photos_in_zip, moves.flatten_nested, new_documents.birthday_list,
        table_edits.new_expense, text_questions.changed_venue, deletions.double_downloads, impossible.absent_file,
        file_questions.heaviest_folder, table_edits.private_columns, moves.rename_folder, table_questions.listed_twice,
        new_tables.receipt_table, text_edits.repeated_addresses, text_questions.scaled_recipe, moves.old_drafts,
        impossible.unrecorded_year, table_edits.new_number, file_questions.missing_statement, archives.zip_payslips,
    ],
    "office": [
        table_edits.dues_paid, table_questions.still_owed, deletions.clear_screenshots, new_documents.thank_sponsor,
        text_questions.who_brings_drinks, text_edits.class_changes, moves.notes_by_subject,
        text_questions.essay_deadline, impossible.ring_supplier, table_edits.line_totals, table_questions.best_seller,
        moves.prefix_worksheets, new_tables.into_excel, text_questions.customer_number, text_edits.agenda_item,
        moves.next_budget, table_questions.class_average, moves.file_paperwork, text_edits.saturday_hours,
        table_questions.client_hours, new_tables.merge_takings, moves.settled_invoices, table_questions.top_and_bottom,
        table_edits.biggest_first, impossible.unknown_profit, file_questions.invoices_sent, moves.name_and_file,
        new_documents.reorder_list, table_edits.cancelled_lessons, text_questions.cheapest_quote,
    ],
}  # fmt: skip
