from tenon import _switch, ort

if __name__ == "__main__":
    _switch.main("tenon.ort", ort.install)
