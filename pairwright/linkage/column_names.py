"""What a column's name says about its values."""

import re

_WORD_BREAKS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


class Named:
    """English terms must be whole words of the name. Chinese ones may be any part of it."""

    def __init__(self, english: str, chinese: str) -> None:
        words = "|".join(term.replace("_", " ?") for term in english.split())
        self._pattern = re.compile(rf"\b({words})s?\d*\b|{'|'.join(chinese.split())}", re.ASCII)

    def __call__(self, column: str) -> bool:
        return bool(self._pattern.search(_WORD_BREAKS.sub(" ", column).casefold()))


is_phone = Named("phone telephone tel mobile cell fax", "电话 手机 传真 联系方式")
is_address = Named("address addr street", "地址 住址")
is_birth_date = Named("birth birth_date birthday born dob", "出生 生日")
is_amount = Named("amount amt ^total$", "金额")
is_price = Named("price cost fee msrp total balance salary spent revenue", "价 费 余额 工资")
is_time = Named("time date datetime timestamp ts created updated modified", "时间 日期")
is_first_name = Named("first_name given_name forename middle_name", "^名$")
is_attribute = Named(
    "gender sex age city town county state province region "
    "country zip post_code postal category type status source brand colour color currency",
    "性别 年龄 城市 省 地区 国家 邮编 类别 分类 类型 状态 来源 品牌 颜色 币种",
)
"""Many different things share such a value."""
is_legal_identifier = Named(
    "tax_(id|no|number|code) vat_(id|no|number) tin ein ssn soc_sec social_security national citizen nhs npi",
    "身份证 税号 纳税人 信用代码",
)
"""A person or a company has only one."""
_is_other_identifier = Named(
    "passport licence license insurance registration iban card isbn issn doi ean upc gtin vin imei serial "
    "model part",
    "证件 护照 社保 注册号 执照 卡号 车牌 条码 条形码 型号 序列号",
)
is_receipt_number = Named("order invoice receipt transaction payment", "订单 发票 流水 交易")
is_record_key = Named("uuid guid pk row_id record_id rec_id ^row$ ^index$ ^no$ ^unnamed", "序号 行号 主键")
may_be_key = Named("id no nr num number code sku ref key", "号$ 编码 代码")
is_utterance = Named(
    "^question$ ^query$ ^utterance$ ^sentence$ ^message$ user_(question|query|message)$",
    "问题$ 问句$ 提问$ 标准问$ ^句子$ (消息|咨询|聊天|对话|提问|留言|反馈)内容$ ^消息$ 用户输入",
)
is_body = Named("text$ ^texts$ ^content$ ^comment$ ^review$", "^文本$ ^内容$ ^评论$ ^留言$")
is_heading = Named("^name$ ^title$ ^address$", "^名称$ ^标题$ ^商品$ ^姓名$ ^地址$")


def is_public_identifier(column: str) -> bool:
    """It names the thing in the world, so it is evidence even where every row has its own."""
    return is_legal_identifier(column) or _is_other_identifier(column)
