"""Invented reports in the layouts of weather services and loggers, for a camera in Vancouver."""

import pytest
from support.label_files import read_label_file, read_reports

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.records import ImportOptions

EXPECTED = [("2025-08-20T06:00:00Z", "fog", 400), ("2025-08-20T07:00:00Z", "rain", 7000)]
FILES = {
    "isd": '"STATION","DATE","WND","VIS","GF1","MW1","AW1"\n'
    '"1","2025-08-20T06:00:00","0","000400,1,N,1","09,99,1","44,1",\n'
    '"1","2025-08-20T07:00:00","0","007000,1,N,1","08,99,1",,"61,1"\n'
    '"1","2025-08-20T08:00:00","0","000100,3,N,1","99,99,9","45,7",\n',
    "lcd": "STATION,DATE,HourlyPrecipitation,HourlyPresentWeatherType,HourlySkyConditions,"
    "HourlyVisibility,DailyWeather\n"
    "1,2025-08-19T22:00:00,0.02,FG:2 |FG |,VV:09 2,0.4,\n"
    "1,2025-08-19T23:00:00,T,-RA:02 BR:1 |RA BR |RA,FEW:02 15 OVC:08 40,7,\n"
    "1,2025-08-19T23:59:00,,,,,RA FG\n",
    "knmi": "# VV = Horizontaal zicht (0=minder dan 100m, 1=100-200m, 89=meer dan 70km)\n"
    "# STN,YYYYMMDD,   HH,   RH,   VV,    N,   WW,   IX,    M,    R\n#\n"
    "  1,20250820,    6,    3,    4,    9,   34,    7,    1,    1\n"
    "  1,20250820,    7,   -1,   57,    8,   80,    1,    1,    1\n",
    "dwd": "STATIONS_ID;MESS_DATUM;QN_8;V_VV_I;V_VV;WW;eor\n"
    "  7;2025082006;  3;  I;  400;  47;eor\n  7;2025082007;  3;  P; 7000; 161;eor\n  7;2025082008;3;-999;-999;-1;eor\n",
    "midas": "comments,G,filler\n" * 250 + "long_name,visibility,visibility,decametres\ndata\n"
    "ob_time,met_domain_name,prst_wx_id,cld_ttl_amt_id,visibility,visibility_q\n"
    "2025-08-20 06:00:00,SYNOP,47.0,9.0,40.0,6\n2025-08-20 07:00:00,SYNOP,60.0,NA,700.0,6\nend data\n",
    "met-eireann": "date: - Date and Time (utc)\nvis: - Visibility (m)\n\ndate,ind,rain,ww,w,sun,vis,clamt\n"
    "20-aug-2025 06:00,0,0.6,43,62,0.0,400,8\n20-aug-2025 07:00,0,0.0,51,44,1.0,7000,8\n",
    "open-meteo": "latitude,longitude,utc_offset_seconds,timezone\n47.0,8.0,3600,Europe/Zurich\n\n"
    "time,rain (mm),weather_code (wmo code),cloud_cover (%),visibility (m)\n"
    "2025-08-20T07:00,0.00,45,100,400.00\n2025-08-20T08:00,0.10,51,30,7000.00\n",
    "meteostat": "time,temp,prcp,snow,coco,vsby\n"
    "2025-08-20 06:00Z,9,0.0,20,5.0,400\n2025-08-20 07:00Z,9,0.0,20,7.0,7000\n",
    "openweather": "dt,dt_iso,timezone,visibility,rain_1h,clouds_all,weather_main,weather_description\n"
    "1755669600,x,-25200,400,0.5,100,Fog,fog\n1755673200,x,-25200,7000,,75,Drizzle,light intensity drizzle\n",
    "eccc-french": '"Date/Heure (HNL)","Année","Heure (HNL)","Hauteur de précip. (mm)","Visibilité (km)","Temps"\n'
    '"2025-08-19 22:00","2025","22:00","1,0","0,4","Brouillard"\n'
    '"2025-08-19 23:00","2025","23:00","0,0","7,0","Averses de pluie,Brouillard"\n',
    "toa5": '"TOA5","mast","CR1000"\n"TIMESTAMP","RECORD","Vis_Avg","SYNOP_code_4680"\n'
    '"TS","RN","km",""\n"","","Avg","Smp"\n'
    '"2025-08-19 23:00:00",1,0.4,33\n"2025-08-20 00:00:00",2,7,62\n"2025-08-20 01:00:00",3,"NAN","NAN"\n',
    "legend": "# T1 = Time (UT)\n# X2 = Visibility (0.1 km)\n# X3 = Present weather (WMO code 4680)\nT1,X2,X3\n"
    "2025-08-20 06:00,4,30\n2025-08-20 07:00,70,81\n",
    "synop": "Year,Month,Day,Hour,Time zone,VV,ww\n2025,8,20,6,UTC,04,49\n2025,8,20,7,UTC,57,63\n",
}


@pytest.mark.parametrize("name", FILES)
def test_publisher_file_is_read_without_time_or_column_options(name):
    options = ImportOptions(unit="km" if name == "lcd" else None)
    assert read_reports(FILES[name], options=options) == EXPECTED


@pytest.mark.parametrize("name", ["isd", "knmi", "dwd", "midas", "toa5", "legend"])
def test_stated_unit_overrides_option(name):
    assert read_reports(FILES[name], options=ImportOptions(unit="mi")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "\t\tTemp\t\tRain\nDate\tTime\tOut\tRain\tRate\n8/19/25\t11:00p\t55\t0.02\t0.1\n8/20/25\t12:00a\t55\t0.00\t0",
        "Date & Time,Rain - in,High Rain Rate - in/h\n8/19/25 11:00 PM,0.02,0.1\n8/20/25 12:00 AM,0.00,0.00",
        "Time,Rain Rate(mm/hr),Daily Rain(mm)\n2025/8/19 23:00,1.8,4.0\n2025/8/20 0:00,0.0,4.5",
        "dateTime,usUnits,rain,rainRate\n1755669600,17,0.5,1.8\n1755673200,17,0.0,0.0",
    ],
    ids=["davis-text", "davis-csv", "ecowitt", "weewx"],
)
def test_console_export_gives_rain_and_dry(text):
    assert read_reports(text) == [("2025-08-20T06:00:00Z", "rain", None), ("2025-08-20T07:00:00Z", "dry", None)]


def test_meteostat_file_without_zone_requires_timezone_option():
    with pytest.raises(StationError, match="--timezone"):
        read_reports(FILES["meteostat"].replace("Z", ""))


def test_amounts_beside_present_weather_are_named_but_not_read():
    assert read_label_file(FILES["knmi"]).summary_lines[0].endswith("(see --column): 'RH', 'M', 'R'")
