"""Workbook files written by third-party libraries from {sheet name: rows}."""

import datetime
import io

import openpyxl
import xlwt
from odf import opendocument, table, text


def _serialize_workbook(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def create_xlsx(sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return _serialize_workbook(workbook)


def create_xls(sheets):
    workbook, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name)
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                sheet.write(
                    row_index, column_index, cell, *[date_style] * isinstance(cell, datetime.date)
                )
    return _serialize_workbook(workbook)


def _create_ods_cell(value):
    if isinstance(value, datetime.date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat())
    if not isinstance(value, str):
        return table.TableCell(valuetype="float", value=value)
    cell = table.TableCell(valuetype="string")
    cell.addElement(text.P(text=value))
    return cell


def create_ods(sheets):
    workbook = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        workbook.spreadsheet.addElement(sheet := table.Table(name=name))
        for row in rows:
            sheet.addElement(table_row := table.TableRow())
            for value in row:
                table_row.addElement(_create_ods_cell(value))
    return _serialize_workbook(workbook)
