"""Seeded pairs of records. The pairs that do not match differ in one thing only."""

import random

PRODUCT_FIELDS = ("name", "price", "released")
COMPANY_FIELDS = ("名称", "地址")
HOMOPHONES = ["华滑", "信芯", "鑫新", "泰太", "宏鸿", "源元", "盛胜", "嘉佳", "瑞锐", "峰锋", "利力", "明铭"]


def products(count, seed=0, rate=0.3):
    rng = random.Random(seed)
    left, right, labels = [], [], []
    for row in range(count):
        brand = rng.choice(["sony", "canon", "nikon", "philips", "yamaha"])
        thing = rng.choice(["digital camera", "dvd player", "speaker system", "flat screen"])
        series, number, price = (
            "".join(rng.sample("bcdfghkw", 3)),
            rng.randrange(100, 900),
            rng.randrange(20, 900),
        )
        match = int((row + 1) * rate) > int(row * rate)
        other = number if match else number + rng.randrange(1, 90)
        year, month, day = rng.randrange(2000, 2020), rng.randrange(1, 13), rng.randrange(1, 29)
        left.append((f"{brand} {thing} {series}{number}", f"{price}.00", f"{year}-{month:02}-{day:02}"))
        name = f"{brand.upper()} {series}{rng.choice(['-', ' ', '/', ''])}{other} {thing}"
        right.append(
            (name, rng.choice(["", f"${price * rng.uniform(0.8, 1.2):.2f}"]), f"{month}/{day}/{year}")
        )
        labels.append(int(match))
    return left, right, labels


def companies(count, seed=0):
    rng = random.Random(seed)
    left, right, labels = [], [], []
    for _ in range(count):
        *sounds, spare = rng.sample(HOMOPHONES, 4)
        city, trade = rng.choice(["北京", "上海", "杭州"]), rng.choice(["科技", "贸易", "物流"])
        road, room = rng.choice(["人民路", "中山路", "解放路"]), rng.randrange(101, 900)
        left.append((f"{city}{''.join(s[0] for s in sounds)}{trade}有限公司", f"{city}市{road}8号{room}室"))
        change = rng.choice(["nothing", "name", "room"])
        brand = sounds[0][0] + (spare if change == "name" else sounds[1])[1] + sounds[2][0]
        room += rng.randrange(1, 50) * (change == "room")
        digits = rng.choice(["零一二三四五六七八九", "０１２３４５６７８９"])
        right.append(
            (f"{brand}{trade}（{city}）公司", f"{road}八号{''.join(digits[int(d)] for d in str(room))}")
        )
        labels.append(int(change == "nothing"))
    return left, right, labels
