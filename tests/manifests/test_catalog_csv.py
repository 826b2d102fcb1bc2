import pytest

from nodesmith.adapters.files import built_in_catalog
from nodesmith.errors import InputError
from nodesmith.manifests.catalog_csv import read_catalog, write_catalog
from nodesmith.manifests.documents import Source
from nodesmith.model.catalog import Catalog, VmSize
from tests.support.planning import CATALOG


def read(text):
    return read_catalog(Source("c.csv", text))


def test_a_written_catalogue_reads_back_the_same():
    quota = {"cores": 10, "standarddsv5family": 0, "lowprioritycores": 3}
    catalog = Catalog("westeurope", built_in_catalog().sizes, quota)
    assert read(write_catalog(catalog)) == catalog


@pytest.mark.parametrize(
    "text",
    [
        CATALOG.replace(",", ";").replace(".", ","),
        CATALOG.replace(",", "\t").replace("\n", "\r\n"),
        f"Prices,,\n,,\n{CATALOG},,,\n",
        CATALOG.replace("usd_per_hour", "USD per hour").replace(",0.", ",$0."),
    ],
)
def test_a_spreadsheets_way_of_saving_changes_nothing(text):
    assert read(text) == read(CATALOG)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (",0.2,", ",free,", ":3: usd_per_hour: 'free' is not"),
        (",0.2,", ",nan,", ":3: usd_per_hour"),
        (",0.2,", ",0,", ":3: usd_per_hour: it must be above 0"),
        (",0.2,", ",,", ":3: usd_per_hour is empty"),
        (",0.2,", ',"1,234",', ":3: usd_per_hour: '1,234' is not"),
        (",0.2,", ",0,2,", ":3: more cells"),
        ("dsv5,4,", "dsv5,0,", ":3: vcpus"),
        ("Standard_D4s_v5", "m5.large", ":3: name"),
        ("Standard_D4s_v5", "Standard_D2s_v5", ":3: Standard_D2s_v5 is listed twice"),
        ("vcpus", "cores", "no header row with the columns"),
    ],
)
def test_a_faulty_cell_is_named(old, new, says):
    with pytest.raises(InputError, match=says):
        read(CATALOG.replace(old, new, 1))


@pytest.mark.parametrize("cells", ["1.024;1,648\n$;8;0,5", "1,024;1.648\n$;8;0.5"])
def test_the_files_other_numbers_tell_a_decimal_mark_from_a_grouping_one(cells):
    text = "name;vcpus;memory_gib;usd_per_hour\nStandard_M64s;64;" + cells
    size = read(text.replace("$", "Standard_D2s_v5;2")).sizes[0]
    assert (size.memory_gib, size.usd_per_hour) == (1024, 1.648)


def test_text_from_azure_cannot_become_a_formula():
    size = VmSize("Standard_D2s_v5", "=1+1", 2, 8, 0.1)
    assert ",'=1+1," in write_catalog(Catalog("eastus", (size,)))
